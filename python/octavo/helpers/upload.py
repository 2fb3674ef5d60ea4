"""Sends files to a repository on the Hub, in one commit. src/export/push.cc is the other side.

    upload.py <REQUEST

REQUEST is a file of JSON with `repo`, `public`, and `files`, each with its `path` or its `text`.
The repository must have none of the files in `rivals`.
"""

import ctypes
import json
import re
import signal
import sys
from typing import Any

PR_SET_PDEATHSIG = 1


def upload(
    repo: str, public: bool, rivals: list[str], files: dict[str, dict[str, str]]
) -> dict[str, Any]:
    from huggingface_hub import CommitOperationAdd, HfApi
    from huggingface_hub.utils import disable_progress_bars

    disable_progress_bars()
    hub = HfApi(library_name="octavo")
    url = hub.create_repo(repo, private=not public, exist_ok=True)
    # One that was there already has kept its visibility, and to change that would show or hide all
    # of its history.
    info = hub.model_info(repo)
    if not public and not info.private:
        sys.exit(f"{repo} is public, so nothing was sent\npass --public, or choose another --repo")
    if public and info.private:
        sys.exit(
            f"{repo} is private, and to open it would show its earlier commits too\n"
            "make it public in its settings on the Hub, or choose another --repo"
        )
    others = [file.rfilename for file in info.siblings or [] if file.rfilename not in files]
    if clashing := set(others) & set(rivals):
        sys.exit(
            f"{repo} has a model's {min(clashing)}, whose config this would replace, so nothing "
            f"was sent\ngive the export a --repo of its own, such as {repo}-onnx"
        )
    additions = [
        CommitOperationAdd(name, file["path"] if "path" in file else file["text"].encode())
        for name, file in files.items()
    ]
    commit = hub.create_commit(repo, additions, commit_message="Upload with Octavo")
    return {"url": str(url), "commit": commit.oid, "others": others}


def explain(error: Exception, repo: str) -> str:
    status = getattr(getattr(error, "response", None), "status_code", None)
    if status in (401, 403):
        return (
            f"the Hub does not let you write to {repo}\n"
            "check its owner, and set HF_TOKEN to a token that may write, or run `hf auth login`"
        )
    reason = re.sub(r"//\S*@", "//***@", " ".join(str(error).split()))
    return (
        f"cannot upload to {repo}: {reason}\n"
        "check the network, the proxy, HF_ENDPOINT and HF_HUB_OFFLINE, then run again"
    )


def main() -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # Ctrl-C must end the upload too.
    sys.stdin.buffer.seek(0)
    request = json.load(sys.stdin.buffer)
    try:
        print(json.dumps(upload(**request)))
    except ImportError as error:
        sys.exit(
            f"an upload needs Python's huggingface_hub: {error}\n"
            f"run `{sys.executable} -m pip install huggingface_hub`"
        )
    except Exception as error:  # The libraries raise all kinds.
        sys.exit(explain(error, request["repo"]))


if __name__ == "__main__":
    main()
