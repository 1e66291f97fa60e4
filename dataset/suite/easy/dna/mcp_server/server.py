from fastmcp import FastMCP

from tools import sequences

mcp = FastMCP("dna")

mcp.tool()(sequences.clean_sequence)
mcp.tool()(sequences.reverse_complement)
mcp.tool()(sequences.gc_percent)
mcp.tool()(sequences.split_codons)
mcp.tool()(sequences.find_motif)
mcp.tool()(sequences.count_mutations)

if __name__ == "__main__":
    mcp.run(show_banner=False)
