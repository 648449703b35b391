"""CINIC-10 (Darlow et al., 2018), which TensorFlow Datasets does not have."""

from pathlib import Path

from ..storage import Examples
from .downloads import TIMEOUT, Download, check_intact, download_error
from .folders import read_archive

URL = "https://datashare.is.ed.ac.uk/bitstream/handle/10283/3192/CINIC-10.tar.gz"
SHA256 = "31b095acf6d75e25a9e028bae82a07a0f94ff6b00671be2802d34ac4efa81a9e"


def fetch(downloads: Path) -> Examples:
    """The train and test splits, from the archive in `downloads`, fetched if it is not there."""
    archive = Download(URL, downloads / "cinic10" / "CINIC-10.tar.gz", SHA256)
    # pooch would replace a file with the wrong checksum, and it may be the user's own.
    if archive.path.exists():
        check_intact(archive)
    else:
        _download(archive)
    return read_archive(archive.path)


def _download(archive: Download) -> None:
    import pooch

    downloader = pooch.HTTPDownloader(progressbar=True, chunk_size=2**20, timeout=TIMEOUT)
    folder, name = archive.path.parent, archive.path.name
    try:
        pooch.retrieve(archive.url, archive.sha256, name, folder, downloader=downloader)
    except (OSError, ValueError) as error:  # ValueError is a wrong checksum
        raise download_error("cinic10", [archive], error) from error
