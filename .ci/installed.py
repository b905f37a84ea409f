"""Install a wheel and a git URL outside the checkout, and test the README's first command, `explorer` and `serve`.

The dependencies come from the environment that runs this script.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

REPOSITORY_ROOT = Path(__file__).resolve().parents[1]
EXPLORER_TITLE_TAG = "<title>Microbes and disease"
DIRECTORY_BY_VARIABLE = {
    "PYTHONPATH": "site",
    "MICROBELINK_CACHE": "cache",
    "MICROBELINK_HOME": "home",
    "MICROBELINK_MIRROR": "none",
}


def run_pip(*arguments):
    """Run pip with `arguments`, without dependencies."""
    subprocess.run([sys.executable, "-m", "pip", "-q", *arguments, "--no-deps"], check=True)


def read_server_url(server):
    """Return the first loopback URL that the process `server` writes to its standard error."""
    for line in server.stderr:
        url_match = re.search(r"http://127\S+", line)
        if url_match:
            return url_match[0]
    raise AssertionError("The server exited without printing its URL.")


def check_installation(source, directory):
    """Install the wheel or URL `source` into `directory`, and assert that its commands work."""
    run_pip("install", source, "--target", directory / "site")
    environment = os.environ | {variable: str(directory / name) for variable, name in DIRECTORY_BY_VARIABLE.items()}
    process_options = {"cwd": directory, "env": environment, "text": True}
    executable = directory / "site" / "bin" / "microbelink"

    def run_command(*command):
        return subprocess.check_output(command, **process_options)

    module_path = run_command(sys.executable, "-c", "import microbelink; print(microbelink.__file__)")
    assert module_path.startswith(str(directory))

    readme = (REPOSITORY_ROOT / "README.md").read_text("utf-8")
    readme_arguments = shlex.split(re.search(r"bin/microbelink (.*)", readme)[1])
    assert run_command(executable, *readme_arguments).count("Crohn Disease") == 20

    run_command(executable, "explorer", "page.html", "--data", "cohorts")
    assert EXPLORER_TITLE_TAG in (directory / "page.html").read_text("utf-8")

    serve_command = [executable, "serve", "--port", "0", "--data", "cohorts"]
    with subprocess.Popen(serve_command, stderr=subprocess.PIPE, **process_options) as server:
        try:
            response = build_opener(ProxyHandler({})).open(read_server_url(server), timeout=60)
            assert b"<title>Workspace" in response.read()
        finally:
            server.terminate()


def main():
    """Build a wheel, and check the installations from it and from the repository's git URL."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name).resolve()
        run_pip("wheel", REPOSITORY_ROOT, "--wheel-dir", directory)
        sources = {"wheel": next(directory.glob("*.whl")), "git": f"git+{REPOSITORY_ROOT.as_uri()}"}
        for source_type, source in sources.items():
            check_installation(source, directory / source_type)
            print(f"Installed from {source_type}: the first command, explorer and serve work.")


if __name__ == "__main__":
    main()
