import json
from urllib.error import HTTPError
from urllib.request import urlopen

from fastmcp import FastMCP

mcp = FastMCP("tides")


@mcp.tool
def tide_height(base_url: str, harbour: str, feet: bool = False) -> dict:
    """GET base_url/<harbour in lower case>, which answers {"metres": n}. Returns harbour and height, in metres or
    in feet (3.28 to a metre), rounded to 1 place. Raises LookupError when the service answers 404."""
    try:
        with urlopen(f"{base_url}/{harbour.lower()}") as response:
            metres = json.load(response)["metres"]
    except HTTPError:
        raise LookupError(f"There is no gauge at {harbour}") from None
    return {"harbour": harbour, "height": round(metres * 3.28 if feet else metres, 1)}


if __name__ == "__main__":
    mcp.run()
