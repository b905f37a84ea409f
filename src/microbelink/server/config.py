"""The interface through which the server accesses its startup options."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:  # the server must listen before pandas is imported
    from microbelink.data.dataset import Dataset
    from microbelink.models.base import Model


class ServerConfig(Protocol):
    """The server's data and model. The command line implements it, so that a report equals its command's output.

    An instance is pickled to the worker processes. The keys of every `arguments` are those of `FORM_OPTIONS` and
    `FILE_PARAMETERS`.
    """

    @property
    def seed(self) -> int:
        """The default seed."""

    def list_sources(self) -> list[str]:
        """Return the dataset names and the paths that the data and the model are read from."""

    def attach_copies(self, copy_by_source: Mapping[str, Path]) -> "ServerConfig":
        """Return a configuration that reads each source in `copy_by_source` from its copy."""

    def load_dataset(self, arguments: Mapping[str, Any]) -> "Dataset":
        """Return the server's dataset, modified by the `EVIDENCE_PARAMETERS` in `arguments`."""

    def build_model(self, arguments: Mapping[str, Any]) -> "Model":
        """Return the server's model, modified by "model", "parameters" and "seed" in `arguments`."""

    def format_command(self, analysis: str, arguments: Mapping[str, Any]) -> str:
        """Return the shell command that runs `analysis` with `arguments` on the server's data and model."""
