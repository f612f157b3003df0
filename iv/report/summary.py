"""Results that show as their summary."""

from abc import ABC, abstractmethod

from saddleplay.summary import Summary


class Summarized(ABC):
    """Shows as its summary, in a terminal or a notebook."""

    __slots__ = ()

    @abstractmethod
    def summary(self) -> Summary:
        """The table."""

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
