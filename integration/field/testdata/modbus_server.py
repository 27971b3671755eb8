"""Units on pymodbus, at the HOST:PORT or serial port given. One without points keeps silent.

Each line of input is a JSON list, [COMMAND, ARGUMENT...], and is answered with a line of JSON.
"""

import asyncio
import json
import sys
import time

from pymodbus.client import ModbusTcpClient
from pymodbus.constants import ExcCodes
from pymodbus.datastore import ModbusBaseDeviceContext, ModbusServerContext
from pymodbus.server import ModbusSerialServer, ModbusTcpServer


class Unit(ModbusBaseDeviceContext):
    """Has only the addresses that were set."""

    def __init__(self) -> None:
        self.tables: dict[str, dict[int, int]] = {table: {} for table in "cdhi"}
        self.reads: list[list] = []
        self.writes: list[list] = []

    def getValues(self, func_code: int, address: int, count: int = 1) -> list[int] | ExcCodes:
        table = self.tables[self.decode(func_code)]
        self.reads.append([self.decode(func_code), address, count])
        addresses = range(address, address + count)
        if any(a not in table for a in addresses):
            return ExcCodes.ILLEGAL_ADDRESS
        return [table[a] for a in addresses]

    def setValues(self, func_code: int, address: int, values: list[int]) -> ExcCodes | None:
        table = self.tables[self.decode(func_code)]
        if address not in table:
            return ExcCodes.ILLEGAL_ADDRESS
        self.writes.append([address, *values])
        table.update(enumerate(values, address))
        return None


units: dict[int, Unit] = {}
faults: list[str | float] = []


def set_point(unit: int, table: str, address: int, kind: str, order: str, value: object) -> None:
    words = [value]
    if kind != "bit":
        value = float(value) if kind.startswith("float") else value
        word_order = "little" if order in ("CDAB", "DCBA") else "big"
        words = ModbusTcpClient.convert_to_registers(value, ModbusTcpClient.DATATYPE[kind.upper()], word_order)
    if order in ("BADC", "DCBA"):
        words = [word >> 8 | (word & 0xFF) << 8 for word in words]
    units.setdefault(unit, Unit()).tables[table].update(enumerate(words, address))


def spoil(sending: bool, packet: bytes) -> bytes:
    """Gives each answer the next of the faults. A number holds the answer back for so many seconds."""
    match faults.pop(0) if sending and faults else None:
        case "short":
            return packet[:-3]
        case "noise":
            return b"\x00\xff" * 6
        case "flip":
            return packet[:-3] + bytes([packet[-3] ^ 0x10]) + packet[-2:]
        case float(seconds):
            time.sleep(seconds)
    return packet


commands = {
    "set": set_point,
    "spoil": lambda *more: faults.extend(more),
    "reads": lambda unit: units[unit].reads,
    "writes": lambda unit: units[unit].writes,
}


async def serve(address: str) -> None:
    context = ModbusServerContext(units, single=False)
    options = {"ignore_missing_devices": True, "trace_packet": spoil}
    if address.startswith("/"):
        server = ModbusSerialServer(context, port=address, baudrate=38400, **options)
    else:
        host, port = address.split(":")
        server = ModbusTcpServer(context, address=(host, int(port)), **options)
    await server.serve_forever(background=True)


async def main(address: str) -> None:
    while line := await asyncio.to_thread(sys.stdin.readline):
        command, *arguments = json.loads(line)
        answer = await serve(address) if command == "serve" else commands[command](*arguments)
        print(json.dumps(answer), flush=True)


asyncio.run(main(sys.argv[1]))
