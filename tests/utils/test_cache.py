"""Eviction from the cache of derived results."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from microbelink.utils import cache, cache_eviction


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("MICROBELINK_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def package_directory(tmp_path):
    directory = tmp_path / "site-packages" / "microbelink"
    directory.mkdir(parents=True)
    (directory / "__init__.py").write_text("version = 1")
    return directory


def write_entry(key, value=0):
    cache.get_or_compute("test", key, lambda: value)
    return cache.get_cache_entry_path("test", key)


def write_entry_from(package_directory, host=None):
    """Write an entry as the installation in `package_directory` on `host` would, and return its path."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(cache_eviction, "_PACKAGE_DIRECTORY", package_directory)
        if host:
            monkeypatch.setattr(cache_eviction.platform, "node", lambda: host)
        cache_eviction.get_installation_id.cache_clear()
        try:
            return write_entry("key")
        finally:
            cache_eviction.get_installation_id.cache_clear()


def set_age(path, seconds=cache_eviction.MAX_UNUSED_SECONDS + 60):
    timestamp = time.time() - seconds
    os.utime(path, (timestamp, timestamp))


def upgrade_package(package_directory):
    (package_directory / "__init__.py").write_text("version = 20")


def test_installed_versions_share_directory(package_directory):
    other_path = write_entry_from(package_directory)
    (package_directory / "__pycache__").mkdir()
    (package_directory / "__pycache__" / "__init__.pyc").touch()
    own_path = write_entry("key")
    assert own_path != other_path
    assert other_path.exists()
    assert own_path.exists()


@pytest.mark.parametrize("uninstall", [shutil.rmtree, upgrade_package])
def test_entries_of_uninstalled_version_are_evicted(package_directory, uninstall):
    other_path = write_entry_from(package_directory)
    uninstall(package_directory)
    own_path = write_entry("key")
    registration_path = own_path.with_name(f"installation-{cache_eviction.get_installation_id()}.json")
    assert set(other_path.parent.iterdir()) == {own_path, registration_path}


def test_entries_of_other_host_are_retained_until_expiry(package_directory):
    other_path = write_entry_from(package_directory, host="other-host")
    shutil.rmtree(package_directory)
    write_entry(1)
    assert other_path.exists()
    set_age(other_path)
    write_entry(2)
    assert not other_path.exists()


@pytest.mark.parametrize("content", ["", "[]", "{}", '{"host": 1}'])
def test_corrupt_registration_evicts_nothing(package_directory, content):
    other_path = write_entry_from(package_directory)
    (registration_path,) = other_path.parent.glob("installation-*")
    registration_path.write_text(content)
    assert write_entry("key").exists()
    assert other_path.exists()


@pytest.mark.parametrize("file_name", [f"data-{'a' * 24}.npz", f"download-failure-{'0' * 24}.txt", f".{'b' * 32}.part"])
def test_released_entries_and_temporary_files_are_retained_until_expiry(file_name):
    path = write_entry(1).with_name(file_name)
    path.touch()
    write_entry(2)
    assert path.exists()
    set_age(path)
    write_entry(3)
    assert not path.exists()


def test_cache_hit_postpones_expiry():
    cache.get_or_compute_arrays("test", "arrays", lambda: {"values": np.ones(2)})
    paths = [cache.get_cache_entry_path("test", "arrays", ".npz"), write_entry("read"), write_entry("unread")]
    for path in paths:
        set_age(path)
    assert cache.get_or_compute_arrays("test", "arrays", dict)["values"].tolist() == [1, 1]
    assert cache.get_or_compute("test", "read", lambda: 1) == 0
    write_entry("new")
    assert [path.exists() for path in paths] == [True, True, False]


def test_least_recently_used_entries_are_evicted_above_size_limit(monkeypatch):
    paths = [write_entry(key) for key in range(3)]
    for path, age in zip(paths, (100, 300, 200), strict=True):
        set_age(path, age)
    monkeypatch.setattr(cache_eviction, "MAX_TOTAL_BYTES", 3 * paths[0].stat().st_size)
    assert write_entry("new").exists()
    assert [path.exists() for path in paths] == [True, False, True]


def test_downloads_updates_and_unrelated_files_are_never_evicted(cache_directory, monkeypatch):
    monkeypatch.setattr(cache_eviction, "MAX_TOTAL_BYTES", 0)
    entry_name = f"data-{'a' * 24}.npz"
    file_names = [
        f"downloads/{entry_name}",
        "bugsigdb/full_dump.csv",
        "derived/notes.txt",
        "derived/installation-a.json",
    ]
    paths = [cache_directory / file_name for file_name in file_names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("content")
        set_age(path)
    assert not write_entry("key").exists()
    assert all(path.exists() for path in paths)


def test_concurrent_eviction_never_changes_value(monkeypatch, caplog):
    monkeypatch.setattr(cache_eviction, "MAX_TOTAL_BYTES", 200)
    keys = list(range(5)) * 40

    def get_value(key):
        return cache.get_or_compute("test", key, lambda: key)

    with ThreadPoolExecutor(8) as executor:
        assert list(executor.map(get_value, keys)) == keys
    assert not caplog.records
