import asyncio
from pathlib import Path

from fastmcp import Client

RECIPE = {"chicken": 1200, "butter": 50, "potato": 900}


async def main():
    async with Client(Path("mcp_server/server.py")) as client:

        async def call(tool, **arguments):
            return (await client.call_tool(tool, arguments)).data

        recipe = await call("scale_recipe", recipe=RECIPE, serves=4, guests=7)
        print("Buy:", await call("shopping_list", recipe=recipe, pantry={"butter": 250, "potato": 500}))
        print("Warn of:", await call("find_allergens", ingredients=list(recipe), allergens=["Butter", "egg"]))
        print("Stock, ml:", await call("convert_volume", amount=1.5, from_unit="cup", to_unit="ml"))
        minutes = await call("roasting_minutes", meat="chicken", grams=recipe["chicken"])
        print("Ready in", await call("format_minutes", minutes=minutes))


if __name__ == "__main__":
    asyncio.run(main())
