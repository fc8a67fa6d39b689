"""An npm registry on loopback, which has one package."""

import json

from tests.support.loopback import Handler, LoopbackServer


def package_registry(archive):
    name, _, version = archive.stem.rpartition("-")

    class Package(Handler):
        def do_GET(self):
            if archive.name in self.path:
                return self.answer(archive.read_bytes(), content_type="application/gzip")
            about = {"name": name, "version": version, "bin": {name: name}}
            about["dist"] = {"tarball": f"{self.server.url}/{archive.name}"}
            listing = {"name": name, "dist-tags": {"latest": version}, "versions": {version: about}}
            return self.answer(json.dumps(listing).encode())

    return LoopbackServer(Package)
