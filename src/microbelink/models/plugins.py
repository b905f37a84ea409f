"""The loading of models from users' Python files, referenced as FILE.py:Class."""

import re
import sys
import traceback
from functools import cache
from pathlib import Path
from types import ModuleType

from microbelink.models.base import Model
from microbelink.utils.errors import InputError, format_list
from microbelink.utils.files import compute_sha256, get_file_name, register_input_file

_REFERENCE_PATTERN = re.compile(r"(?i)\s*(?P<path>.+\.py)(?:::?\s*(?P<class_name>\w*))?\s*")
_TRACEBACK_FRAME_PATTERN = re.compile(r'File "(.+)", line (\d+)')
_SHORT_DIGEST_LENGTH = 12
_executed_paths: set[str] = set()


def is_plugin_reference(reference: str) -> bool:
    """Return whether `reference` has the form FILE.py or FILE.py:Class."""
    return bool(_REFERENCE_PATTERN.fullmatch(reference))


def format_plugin_error(error: BaseException) -> str | None:
    """Return `error` prefixed with the last plugin line in its traceback, or None if no plugin is involved.

    The traceback is parsed as text, so that it includes the frames of a worker process.
    """
    frames = _TRACEBACK_FRAME_PATTERN.findall("".join(traceback.format_exception(error)))
    locations = [f"{Path(path).name}, line {line_number}" for path, line_number in frames if path in _executed_paths]
    return f"{locations[-1]}: {type(error).__name__}: {error}" if locations else None


def _is_module_in_directory(module_name: str, directory: Path) -> bool:
    """Return whether the imported module `module_name`, or its top-level package, is directly in `directory`."""
    package_name = module_name.partition(".")[0]
    path = Path(getattr(sys.modules[module_name], "__file__", None) or "")
    return (
        package_name != "microbelink"
        and path.suffix == ".py"
        and (path == directory / f"{package_name}.py" or path.is_relative_to(directory / package_name))
    )


@cache
def _load_module(path: Path, digest: str) -> ModuleType:
    """Execute the file at `path` once per content `digest`, and return it as a module.

    The module and the sibling modules that it imports are then removed from `sys.modules`. Two plugins can therefore
    each have a `utils.py`, and their code is pickled by value for workers, which may not have the files.
    """
    module = ModuleType(f"model_{digest[:_SHORT_DIGEST_LENGTH]}")
    module.__file__ = str(path)
    previous_module_names = set(sys.modules)
    _executed_paths.add(str(path))
    sys.path.insert(0, str(path.parent))
    sys.modules[module.__name__] = module
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        description = format_plugin_error(error) or f"{path.name}: {error}"
        raise InputError(f"Cannot load {description}") from error
    finally:
        sys.path.remove(str(path.parent))
        new_module_names = set(sys.modules) - previous_module_names
        sibling_names = {
            module_name for module_name in new_module_names if _is_module_in_directory(module_name, path.parent)
        }
        for module_name in sibling_names | {module.__name__}:
            del sys.modules[module_name]
    return module


def load_plugin_model(reference: str) -> type[Model]:
    """Return the model class that `reference` names. The class name is optional if the file defines only one."""
    match = _REFERENCE_PATTERN.fullmatch(reference)
    assert match
    path = Path(match["path"]).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"There is no file {match['path']} to load a model from.")
    register_input_file(path)
    digest = compute_sha256(path)
    model_classes = {
        attribute_name: value
        for attribute_name, value in vars(_load_module(path, digest)).items()
        if isinstance(value, type) and issubclass(value, Model) and not value.__module__.startswith("microbelink.")
    }
    class_names = [match["class_name"]] if match["class_name"] else list(model_classes)
    if len(class_names) != 1 or class_names[0] not in model_classes:
        choices = format_list(f"{match['path']}:{class_name}" for class_name in model_classes)
        hint = f"Choose from: {choices}." if model_classes else "The file defines none."
        raise InputError(f"{reference} does not name one subclass of microbelink.Model. {hint}")
    (class_name,) = class_names
    model_class = model_classes[class_name]
    model_class.source_file = f"{get_file_name(path)}:{class_name} (SHA-256 {digest[:_SHORT_DIGEST_LENGTH]})"
    return model_class
