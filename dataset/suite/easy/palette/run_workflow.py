import asyncio

from fastmcp import Client

from mcp_server.server import mcp


async def main():
    async with Client(mcp) as client:

        async def call(tool, **arguments):
            return (await client.call_tool(tool, arguments)).data

        brand = await call("hex_to_rgb", code="#1A5fb4")
        accent = await call("invert_colour", colour=brand)
        tint = await call("mix_colours", first=brand, second=[255, 255, 255])
        for colour in (brand, accent, tint):
            brightness = await call("colour_brightness", colour=colour)
            text = await call("pick_text_colour", brightness=brightness)
            print(text, "on", await call("rgb_to_hex", colour=colour))


if __name__ == "__main__":
    asyncio.run(main())
