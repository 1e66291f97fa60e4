"""The sums of a small company's treasurer."""

from fastmcp import FastMCP

from tools.amounts import allocate_capped, convert_money, parse_money
from tools.finance import accrued_interest, loan_schedule, realised_gains

mcp = FastMCP("treasury")

for tool in (parse_money, convert_money, allocate_capped, accrued_interest, loan_schedule, realised_gains):
    mcp.tool(tool)

if __name__ == "__main__":
    mcp.run(show_banner=False)
