"""URLs, which fsspec opens. A chained one, such as ``zip://a.txt::s3://bucket/b.zip``, has several links."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from fasttok._base.extras import import_extra

StorageOptions = Mapping[str, Any] | None


def is_url(name: object) -> bool:
    return isinstance(name, str) and "://" in name


def is_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def without_secrets(url: str) -> str:
    """Drop each link's password, and the query, where a signed URL has its signature.

    >>> without_secrets("zip://a.txt::https://me:word@host/b.zip?signature=1")
    'zip://a.txt::https://host/b.zip'
    """
    url = re.sub(r"(?is)(https?://[^?]*)\?.*|\?(?=.*(sig|token|secret|password|key)\w*=).*", r"\1", url)
    url = re.sub(r"(://)[^/:@\[]*:(?!\d*/)[^:@]+@", r"\1", url)  # a key may have a slash that nobody escaped
    # A name before the "@" is a secret on the web, but in abfs://container@account it is part of the place.
    return re.sub(r"(?i)(https?://)[^/]*@|(://)(?=[^/]*:)[^/]*@", r"\1\2", url)


def file_system(url: str, storage_options: StorageOptions = None) -> tuple[Any, str]:
    """Return the fsspec file system of a URL, and the path in it."""
    fsspec = import_extra("fsspec", "a URL")
    options = dict(storage_options or {})
    if web := re.search(r"(?:^|::)(https?)://", url):
        import_extra("aiohttp", "a web address")
        own = options
        if web.start():  # the options of a later link stand under its protocol
            own = options[web[1]] = dict(options.get(web[1], {}))
        # A server that compresses its reply ignores ranges, or counts them in the compressed bytes.
        own["headers"] = {**own.get("headers", {}), "Accept-Encoding": "identity"}
    system, path = fsspec.core.url_to_fs(url, **options)
    return system, path
