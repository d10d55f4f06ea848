"""A real pseudo-terminal, for the tests of what a user types and sees."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios

SPEED = r"\[(?:stopped; )?prompt (\d+) tokens, (\d+) reused.*?; reply (\d+) tokens.*?\]"


class Terminal:
    """A program whose controlling terminal we type on."""

    def __init__(self, command, columns=100, env=None):
        self.descriptor, its_end = pty.openpty()
        fcntl.ioctl(its_end, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self.process = subprocess.Popen(
            command,
            stdin=its_end,
            stdout=its_end,
            stderr=its_end,
            env=os.environ | {"TERM": "xterm", "LC_ALL": "C", "NO_COLOR": ""} | (env or {}),
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(its_end)
        self.unread = b""

    def type(self, keys):
        os.write(self.descriptor, keys.encode())

    def expect(self, pattern):
        """Reads up to the end of the first match, and returns that match."""
        while not (match := re.search(pattern.encode(), self.unread, re.DOTALL)):
            assert select.select([self.descriptor], [], [], 120)[0], f"no {pattern!r} in {self.unread!r}"
            self.unread += os.read(self.descriptor, 65536)
        self.unread = self.unread[match.end() :]
        return match

    def expect_prompt(self, prompt="> "):
        self.expect(r"\x1b\[\?2004h.*?" + re.escape(prompt))

    def say(self, keys):
        """Returns the tokens of the prompt, those reused, and those of the reply."""
        self.type(keys + "\r")
        counts = self.expect(SPEED).groups()
        self.expect_prompt()
        return [int(count) for count in counts]

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.descriptor)
