"""What all results share: they print, save and display themselves."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import mdpc
from mdpc.files import StrPath, inputs_of, refuse_to_replace
from mdpc.reports import Report, Screen, format_of, write_text

_PROMPT = Screen(width=100, rows=50)


class Result(ABC):
    """Keywords such as `where=` are passed on to `report`."""

    @abstractmethod
    def report(self) -> Report: ...

    @property
    def inputs(self) -> tuple[Path, ...]:
        """The files that its model and its policy were read from, which no output may replace."""
        return inputs_of(*vars(self).values())

    def to_json(self, **options: Any) -> str:
        return self.report(**options).text("json")

    def to_csv(self, **options: Any) -> str:
        return self.report(**options).text("csv")

    def to_frame(self, **options: Any) -> Any:
        """The columns of `to_csv` as a pandas DataFrame; with `summary=True`, the fields."""
        from mdpc.reports.frames import frame_of

        return frame_of(self.report(**options), options.get("summary", False))

    def save(self, path: StrPath, **options: Any) -> None:
        """Writes JSON or CSV, as the extension says, or the table to a `.txt` file."""
        refuse_to_replace(self.inputs, path)
        form = format_of(path)
        write_text(path, self.report(**options).chunks(form))

    def __repr__(self) -> str:
        return "".join(self.report().chunks("table", _PROMPT)).rstrip()

    def _repr_mimebundle_(self, **_: Any) -> Any:
        return mdpc.display(self)
