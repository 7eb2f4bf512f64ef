"""What `--remote` names, and the command line that runs a shell script there."""

import re
import shlex
from dataclasses import dataclass
from functools import cache

from kharness.core.errors import InputError
from kharness.core.files import cache_folder

THIS_MACHINE = "none"

_FORMS = "adb, adb:SERIAL, ssh://[USER@]HOST[:PORT] or local"
_SSH = re.compile(
    r"ssh://(?:(?P<user>[^:]+)@)?(?:\[(?P<bracketed>[^\]]+)\]|(?P<host>[^:@/\[\]]+))"
    r"(?::(?P<port>[0-9]{1,5}))?/?"
)
# ssh pastes both into the ProxyCommand and Match lines of its configuration, which a shell reads.
_PLAIN_NAME = re.compile(r"[\w%][\w.@+%:=/-]*")
# A terminal would alter the bytes. The others undo settings that would replace the agent's
# command, or open a port.
_SSH_OPTIONS = ("-T", "-o", "RemoteCommand=none", "-o", "ClearAllForwardings=yes")


@dataclass(frozen=True)
class Address:
    text: str
    client: tuple[str, ...]
    """The command that takes a shell's command line as one more argument."""
    folder: str
    """The agent's private folder, as a word for that shell."""

    def command(self, script: str) -> list[str]:
        """A login shell may be of any kind, so `script` must be one line."""
        if not self.client:
            return ["sh", "-c", script]
        return [*self.client, f"exec sh -c {shlex.quote(script)}"]


def parse(text: str) -> Address:
    if text == "local":
        return Address(text, (), shlex.quote(str(cache_folder().absolute() / "agent")))
    return _parse_distant(text)


@cache
def _parse_distant(text: str) -> Address:
    if not text.isprintable():
        raise InputError(f"--remote {text!r} has a control character")
    route, colon, serial = text.partition(":")
    if route == "adb" and (serial or not colon):
        chosen = ("-s", serial) if serial else ()
        return Address(text, ("adb", *chosen, "shell", "-T"), "/data/local/tmp/kharness-$(id -u)")
    if not (found := _SSH.fullmatch(text)):
        is_host = _PLAIN_NAME.fullmatch(text) and ":" not in text
        hint = f"; did you mean ssh://{text}?" if is_host else ""
        raise InputError(f"--remote takes {_FORMS}, not '{text}'{hint}")
    user, host, port = found["user"], found["host"] or found["bracketed"], found["port"]
    for name in filter(None, (user, host)):
        if not _PLAIN_NAME.fullmatch(name):
            raise InputError(
                f"--remote: '{name}' is not a plain host or user name; "
                "give it an alias in your ssh configuration"
            )
    client = ["ssh", *_SSH_OPTIONS]
    if user:
        client += ["-l", user]
    if port:
        if not 0 < int(port) < 1 << 16:
            raise InputError(f"--remote: a port is from 1 to 65535, not {port}")
        client += ["-p", port]
    return Address(text, (*client, "--", host), '"${XDG_CACHE_HOME:-$HOME/.cache}/kharness/agent"')
