"""The manifest of a directory of splits, which records their protocol, their source data and each file's hash."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.data.description import build_provenance
from microbelink.data.loader import DataLike, ensure_dataset, load
from microbelink.data.releases import Release, reload_for_release
from microbelink.datasets.catalog import DATASETS
from microbelink.evaluation.fold_input import FoldInput
from microbelink.evaluation.protocols import ProtocolConfig, label_splits
from microbelink.evidence_synthesis.cohorts import compute_cohort_test_mask
from microbelink.utils.errors import InputError, format_list
from microbelink.utils.files import PathLike, compute_sha256, register_input_file

MANIFEST_FILE_NAME = "manifest.json"
MANIFEST_FORMAT = "microbelink splits"
MANIFEST_VERSION = 1
_FOLD_DIGEST_LENGTH = 8
_RENAMED_SOURCES_BY_VERSION = {"0.2.0": {"bugsigdb": "bugsigdb-2022", "cohorts": "cohorts-0.2"}}
"""For splits that an earlier version wrote, the current names of the built-in sources that have changed since."""
_RENAMED_UPDATES_BY_VERSION = {"0.2.0": {"bugsigdb": "bugsigdb-0.2"}}
"""The same for a source that was an installed update, whose provenance entry has a `release`."""


def _get_current_source_name(source_entry: dict[str, Any], package_version: str) -> str:
    """Return the current name of the source in the provenance entry `source_entry`, written by `package_version`."""
    names_by_version = _RENAMED_UPDATES_BY_VERSION if "release" in source_entry else _RENAMED_SOURCES_BY_VERSION
    source_name: str = source_entry["name"]
    return names_by_version.get(package_version, {}).get(source_name, source_name)


def _hash_rows(rows: Iterable[Sequence[Any]]) -> str:
    """Return the SHA-256 digest of `rows` as tab-separated text."""
    serialized_rows = "\n".join("\t".join(map(str, row)) for row in rows)
    return hashlib.sha256(serialized_rows.encode()).hexdigest()


def compute_data_digest(data: Dataset) -> str:
    """Return a hash of everything in `data` that determines training sets and test labels, regardless of row order."""
    tables = data.tables
    observation_indices = np.append(data.findings.observation_indices, np.flatnonzero(compute_cohort_test_mask(data)))
    observations = tables.observations.take(observation_indices)
    contrasts = tables.contrasts.take(observations.contrast)
    columns = [
        tables.diseases.names[contrasts.disease],
        tables.microbes.names[observations.microbe],
        contrasts.site,
        observations.sign,
        tables.studies.id[contrasts.study],
        tables.studies.year[contrasts.study],
        observations.significant,
        contrasts.measured,
    ]
    text_columns = [map(str, column.tolist()) for column in columns]
    rows = sorted(zip(*text_columns, strict=True))
    return _hash_rows([[data.pools_subtypes], *rows])


def compute_fold_id(fold_name: str, fold_input: FoldInput) -> str:
    """Return `fold_name` followed by a hash of `fold_input`.

    Every query ID starts with this ID, so that a score file identifies its fold.
    """
    data = fold_input.network
    arrays = [
        data.diseases.names,
        data.microbes.names,
        *data.network.linked_pairs,
        fold_input.disease_indices,
        fold_input.sites,
    ]
    cohort_test_count = compute_cohort_test_mask(data).sum()
    digest = _hash_rows([[cohort_test_count], *(array.tolist() for array in arrays)])
    return f"{fold_name}-{digest[:_FOLD_DIGEST_LENGTH]}"


def build_query_ids(fold_name: str, fold_input: FoldInput) -> list[str]:
    """Return the ID of each query of `fold_input`: the ID of the fold `fold_name`, followed by a number from 1."""
    fold_id = compute_fold_id(fold_name, fold_input)
    return [f"{fold_id}-{query_number}" for query_number in range(1, len(fold_input.disease_indices) + 1)]


def format_manifest(data: Dataset, protocol_config: ProtocolConfig, fold_records: Sequence[dict[str, Any]]) -> str:
    """Return the JSON text of the manifest for the splits of `data` under `protocol_config`.

    Each of `fold_records` has a `name`, an `id`, a `repeat`, and the hashes of the fold's files in `sha256`.
    """
    manifest_fields = {
        "format": MANIFEST_FORMAT,
        "version": MANIFEST_VERSION,
        **protocol_config._asdict(),
        "data_sha256": compute_data_digest(data),
        "provenance": build_provenance(data),
        "folds_written": fold_records,
    }
    return json.dumps(manifest_fields, indent=1) + "\n"


@dataclass(frozen=True)
class Manifest:
    """The contents of the manifest file in a directory of splits."""

    directory: Path
    protocol_config: ProtocolConfig
    data_digest: str
    source_names: list[str]
    load_options: dict[str, Any]
    """The keyword arguments of `load` that the data was loaded with."""
    fold_ids: list[str]
    file_hashes: dict[Path, str]
    release: Release | None
    """The earlier release that wrote the splits, if it loaded data differently."""

    @classmethod
    def from_directory(cls, directory: PathLike) -> "Manifest":
        """Return the manifest in `directory`, or raise InputError if it is missing, malformed or unsupported."""
        path = Path(directory, MANIFEST_FILE_NAME)
        if not path.is_file():
            raise InputError(
                f"{directory} has no {MANIFEST_FILE_NAME}. Give the directory that 'microbelink splits' wrote."
            )
        register_input_file(path)
        try:
            manifest_fields = json.loads(path.read_bytes())
            format_name = manifest_fields["format"]
            version = manifest_fields["version"]
            if format_name == MANIFEST_FORMAT and version == MANIFEST_VERSION:
                return cls._from_record(Path(directory), manifest_fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a manifest from 'microbelink splits' ({error!r}).") from error
        raise InputError(
            f"{path} is in version {version} of the format {format_name!r}, and this microbelink reads version "
            f"{MANIFEST_VERSION} of {MANIFEST_FORMAT!r}. Upgrade microbelink."
        )

    @classmethod
    def _from_record(cls, directory: Path, manifest_fields: dict[str, Any]) -> "Manifest":
        provenance = manifest_fields["provenance"]
        package_version = provenance["microbelink"]
        current_names = {
            source["name"]: _get_current_source_name(source, package_version) for source in provenance["data"]
        }
        fold_records = manifest_fields["folds_written"]
        integer_options = [
            manifest_fields[field_name] and int(manifest_fields[field_name])
            for field_name in ProtocolConfig._fields[1:]
        ]
        return cls(
            directory=directory,
            protocol_config=ProtocolConfig(manifest_fields["protocol"], *integer_options),
            data_digest=manifest_fields["data_sha256"],
            source_names=[current_names[source["name"]] for source in provenance["data"]],
            load_options={
                "keep_names": provenance["keep_names"],
                "exact": not provenance["pooled"],
                "design": provenance["designs"],
            },
            fold_ids=[fold_record["id"] for fold_record in fold_records],
            file_hashes={
                Path(directory, fold_record["name"], file_name): digest
                for fold_record in fold_records
                for file_name, digest in fold_record["sha256"].items()
            },
            release=Release(current_names) if package_version in _RENAMED_SOURCES_BY_VERSION else None,
        )

    def _load_builtin_data(self) -> Dataset:
        """Load and return the built-in data that the splits were generated from.

        The directory contains no test labels, so any other data must be supplied again and raises InputError here.
        """
        if not set(self.source_names) <= set(DATASETS):
            raise InputError(
                f"The splits in {self.directory} were generated from {format_list(self.source_names)}, which contains "
                "their test labels. Give it again as `data`, with the same options."
            )
        return load(self.source_names, **self.load_options)

    def load_data(self, data: DataLike | None = None) -> Dataset:
        """Return `data`, or by default the built-in data of the splits, as the version that wrote them loaded it."""
        dataset = self._load_builtin_data() if data is None else ensure_dataset(data)
        return dataset if self.release is None else reload_for_release(dataset, self.release)

    def rebuild_splits(self, data: Dataset) -> Sequence[Any]:
        """Return the splits of `data`, after verifying that they are the ones in the directory."""
        if compute_data_digest(data) != self.data_digest:
            raise InputError(
                f"The splits in {self.directory} were generated from different data: {format_list(self.source_names)}, "
                "in its version at that time. Give the same `data` and options as for 'microbelink splits', or write "
                "the splits again."
            )
        splits = ProtocolConfig.from_options(data, *self.protocol_config).build_splits(data)
        fold_ids = [
            compute_fold_id(fold_name, split.build_fold(data).fold_input) for fold_name, split in label_splits(splits)
        ]
        if fold_ids != self.fold_ids:
            raise InputError(
                f"The settings in {self.directory / MANIFEST_FILE_NAME} do not reproduce the folds that it lists. "
                "Write the splits again."
            )
        for path, digest in self.file_hashes.items():
            # The tables need not be returned with the scores, but any that are present must be unmodified.
            if path.exists():
                register_input_file(path)
                if compute_sha256(path) != digest:
                    raise InputError(
                        f"{path} has changed since it was written, so scores computed from it are invalid."
                    )
        return splits
