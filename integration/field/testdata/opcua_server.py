"""A filler on asyncua, at the HOST:PORT given. It keeps its certificate, server.der, in the folder given.

Each line of input is a JSON list, [COMMAND, ARGUMENT...], and is answered with a line of JSON.
"""

import asyncio
import gc
import json
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from asyncua import Server, ua
from asyncua.crypto.cert_gen import setup_self_signed_certificate
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.crypto.validator import CertificateValidator, CertificateValidatorOptions
from cryptography.x509.oid import ExtendedKeyUsageOID


class Users:
    def __init__(self) -> None:
        self.login: tuple[str, str] | None = None

    def get_user(self, _server: object, username: str | None = None, password: str | None = None, certificate: object = None) -> User | None:
        return User(role=UserRole.User) if self.login in (None, (username, password)) else None


class Filler:
    """Its methods are the commands."""

    def __init__(self) -> None:
        self.users = Users()
        self.server = Server(user_manager=self.users)
        self.names: set[str] = set()

    async def init(self, address: str, folder: Path) -> None:
        await self.server.init()
        self.server.set_endpoint(f"opc.tcp://{address}")
        key, certificate = folder / "server.pem", folder / "server.der"
        uses = [ExtendedKeyUsageOID.SERVER_AUTH]
        await setup_self_signed_certificate(key, certificate, self.server.get_application_uri(), "localhost", uses, {})
        await self.server.load_certificate(certificate)
        await self.server.load_private_key(key)
        checks = CertificateValidatorOptions.EXT_VALIDATION | CertificateValidatorOptions.PEER_CLIENT
        self.server.set_certificate_validator(CertificateValidator(checks))

    async def namespaces(self, *uris: str) -> None:
        """The nodes are in the last."""
        for uri in uris:
            self.namespace = await self.server.register_namespace(uri)
        self.folder = await self.server.nodes.objects.add_object(ua.NodeId("Filler", self.namespace), f"{self.namespace}:Filler")

    async def login(self, user: str, password: str) -> None:
        self.users.login = (user, password)
        self.server.set_identity_tokens([ua.UserNameIdentityToken])

    async def serve(self, *policies: str) -> None:
        self.server.set_security_policy([ua.SecurityPolicyType[policy] for policy in policies])
        await self.server.start()

    async def set(self, name: str, kind: str, value: object, status: str, unix_ms: int) -> None:
        match kind, value:
            case (("Float" | "Double"), str()):
                value = float(value)
            case "DateTime", int():
                value = datetime.fromtimestamp(value / 1000, UTC)
            case "ByteString", str():
                value = value.encode()
            case "LocalizedText", str():
                value = ua.LocalizedText(value)
            case "ExtensionObject", _:
                value = ua.Range(0, 1)
        node, variant = ua.NodeId(f"Filler.{name}", self.namespace), ua.Variant(value, ua.VariantType[kind])
        if name not in self.names:
            self.names.add(name)
            await self.folder.add_variable(node, f"{self.namespace}:{name}", variant)
        at = datetime.fromtimestamp(unix_ms / 1000, UTC)
        await self.server.write_attribute_value(node, ua.DataValue(variant, ua.StatusCode(getattr(ua.StatusCodes, status)), at))

    async def count(self, names: list[str], last: int, hertz: float) -> None:
        """Has each of the nodes count from 1."""
        nodes = [ua.NodeId(f"Filler.{name}", self.namespace) for name in names]
        began = time.monotonic()
        for n in range(1, last + 1):
            change = ua.DataValue(ua.Variant(n, ua.VariantType.UInt32), SourceTimestamp=datetime.now(UTC))
            for node in nodes:
                await self.server.write_attribute_value(node, change)
            await asyncio.sleep(began + n / hertz - time.monotonic())


async def main(address: str, folder: str) -> None:
    gc.disable()  # Collections would add much to the time that the standard's nodes take to load.
    filler = Filler()
    await filler.init(address, Path(folder))
    gc.freeze()
    gc.enable()
    while line := await asyncio.to_thread(sys.stdin.readline):
        command, *arguments = json.loads(line)
        print(json.dumps(await getattr(filler, command)(*arguments)), flush=True)


asyncio.run(main(*sys.argv[1:]))
