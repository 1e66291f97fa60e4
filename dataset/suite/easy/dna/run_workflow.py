import asyncio
from pathlib import Path

from fastmcp import Client

SAMPLE = "1 atggc gatat\n11 atccg ta"
REFERENCE = "ATGGCGATTTATCCGAA"


async def main():
    async with Client(Path("mcp_server/server.py")) as client:

        async def call(tool, **arguments):
            return (await client.call_tool(tool, arguments)).data

        sequence = await call("clean_sequence", text=SAMPLE)
        for strand in (sequence, await call("reverse_complement", sequence=sequence)):
            print(strand, "has ATA at", await call("find_motif", sequence=strand, motif="ATA"))
        print("GC:", await call("gc_percent", sequence=sequence))
        print("Codons:", await call("split_codons", sequence=sequence))
        print("Mutations:", await call("count_mutations", first=sequence, second=REFERENCE))


if __name__ == "__main__":
    asyncio.run(main())
