"""Runs `leapshard convert` on files given as text, and reads the result back with h5py."""

import h5py

from support import leapshard


class Converter:
    def __init__(self, folder):
        self.folder = folder
        self.notes = ""

    def run(self, files, block, flags, status):
        for name, content in files.items():
            if content is not None:
                raw = content if isinstance(content, bytes) else content.encode()
                (self.folder / name).write_bytes(raw)
        words = ["convert", "--data", *files, "--output", "out.h5", *flags]
        if block:
            text = block if "{" in block else "data { " + block + " }"
            (self.folder / "model.stan").write_text(text)
            words.append("model.stan")
        (self.folder / "out.h5").unlink(missing_ok=True)
        before = set(self.folder.iterdir())
        self.notes = leapshard(*words, status=status, cwd=self.folder).stderr
        made = {path.name for path in set(self.folder.iterdir()) - before}
        assert made == (set() if status else {"out.h5"})

    def __call__(self, files, block=None, *flags):
        """The datasets as lists. block is a program or a data block; a file of None is there."""
        self.run(files, block, flags, 0)
        with h5py.File(self.folder / "out.h5") as file:
            return {
                name: list(x.asstr()) if name.endswith(".labels") else x[()].tolist()
                for name, x in file.items()
            }

    def refusal(self, files, block=None, *flags):
        self.run(files, block, flags, 2)
        errors = [line for line in self.notes.splitlines() if line.startswith("error: ")]
        assert errors == self.notes.splitlines()[-1:]
        return errors[0]
