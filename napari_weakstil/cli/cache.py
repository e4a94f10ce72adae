"""weakstil cache"""

from typing import Annotated

import typer

from napari_weakstil.cli import options
from napari_weakstil.cli.output import failing_with_a_sentence, print_result
from napari_weakstil.features import cache_space
from napari_weakstil.plurals import count_of


def cache(
    clear: Annotated[
        bool, typer.Option("--clear", help="Delete all features. Beds and readings are kept.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Show or clear the feature cache."""
    with failing_with_a_sentence():
        limit_bytes = cache_space.limit_bytes()
    for entry in cache_space.cache_entries() if clear else ():
        cache_space.remove(entry)
    folder, entries = cache_space.features_folder(), cache_space.cache_entries()
    size_bytes = sum(entry.size_bytes for entry in entries)
    fields = {"entries": len(entries), "size_bytes": size_bytes, "limit_bytes": round(limit_bytes)}
    print_result(
        {"folder": str(folder), **fields},
        f"{folder}: {size_bytes / 1e6:,.1f} MB of {limit_bytes / 1e9:g} GB (WEAKSTIL_CACHE_GB), in "
        f"{count_of(len(entries), 'entry', 'entries')} of one slide and encoder each",
        as_json,
    )
