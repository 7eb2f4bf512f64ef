"""Headless Chromium, driven through its DevTools pipe: no port is opened and no host is reached."""

import json
import shutil
import socket
import subprocess
from contextlib import contextmanager
from itertools import count

CHROMIUM = shutil.which("chromium-headless-shell") or shutil.which("chromium")
_FLAGS = (
    "--headless",
    "--no-sandbox",  # it refuses to start as root otherwise
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1400,900",
    "--remote-debugging-pipe",
)


@contextmanager
def browser(folder):
    assert CHROMIUM, "there is no Chromium; ./dev test installs one"
    ours, theirs = socket.socketpair()
    ours.settimeout(180)
    command = [CHROMIUM, *_FLAGS, f"--user-data-dir={folder}", "about:blank"]
    with theirs:  # Chromium reads descriptor 3 and writes 4
        process = subprocess.Popen(["sh", "-c", 'exec "$@" 3<&0 4>&0', "-", *command], stdin=theirs)
    try:
        with ours:  # it exits when the pipe closes
            yield Tab(ours)
        process.wait(60)
    finally:
        process.kill()


class Tab:
    """Clicks and keys go in as a user's do. An exception in the page's script fails the test."""

    def __init__(self, pipe):
        self.pipe, self.unread, self.ids, self.session = pipe, b"", count(1), {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Page.enable")
        self.call("Runtime.enable")

    def receive(self):
        while b"\0" not in self.unread:
            received = self.pipe.recv(1 << 16)
            assert received, "Chromium has exited"
            self.unread += received
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        assert message.get("method") != "Runtime.exceptionThrown", message
        self.events.append(message.get("method"))
        return message

    def call(self, method, **params):
        request = {"id": next(self.ids), "method": method, "params": params, **self.session}
        self.pipe.sendall(json.dumps(request).encode() + b"\0")
        while (reply := self.receive()).get("id") != request["id"]:
            pass
        assert "result" in reply, reply
        return reply["result"]

    def open(self, url):
        self.events.clear()
        self.call("Page.navigate", url=url)
        while "Page.loadEventFired" not in self.events:
            self.receive()

    def evaluate(self, code):
        """After the next frame, by which the page has handled earlier input."""
        code = f"new Promise(r => requestAnimationFrame(() => setTimeout(r))).then(() => {code})"
        reply = self.call(
            "Runtime.evaluate", expression=code, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def visible(self, selector, value="node.textContent"):
        """A value of each node that matches and is on show."""
        nodes = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{nodes}.filter(n => n.checkVisibility()).map(node => {value})")

    def point(self, selector, across=0.5, down=0.5):
        """Move the mouse to that share of the node's width and height."""
        scroll = "node.scrollIntoView({block: 'center'})"
        (box,) = self.visible(selector, f"({scroll}, node.getClientRects()[0].toJSON())")
        at = {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **at)
        return at

    def click(self, selector):
        at = self.point(selector)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **at)

    def type(self, selector, text):
        """Into a field, or into a list, which then chooses the entry that begins so."""
        self.visible(selector, "node.focus()")
        for key in text:
            self.call("Input.dispatchKeyEvent", type="keyDown", text=key)
