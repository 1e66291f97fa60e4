from fastmcp import FastMCP

from mcp_server import pay

mcp = FastMCP("payroll")
for tool in (pay.record_shift, pay.compute_pay, pay.validate_employee, pay.export_payslips, pay.initials):
    mcp.tool(tool)
