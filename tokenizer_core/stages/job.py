"""One unit of cached work."""

from collections.abc import Sequence

from tokenizer_core.errors import TokmillError
from tokenizer_core.storage.keys import code_hash, hash_json
from tokenizer_core.storage.store import Store, Stored, Work


class Job:
    """Small and picklable. A plain class, so that no scheduler walks its parts.

    `reads` is all that decides the work's result, besides the content of the `after` jobs' files.
    """

    def __init__(
        self,
        name: str,
        label: str,
        store: Store,
        work: Work,
        reads: object,
        after: Sequence[Stored],
    ) -> None:
        self.name, self.label, self.store, self.work = name, label, store, work
        self.code = code_hash()
        self.key = hash_json(name, self.code, reads, [stored.folder for stored in after])
        self.after = [stored.key for stored in after]

    def run(self) -> Stored:
        if code_hash() != self.code:
            raise TokmillError("a worker has another version of tokmill. Install the same on all.")
        return self.store.make(self.key, self.work)
