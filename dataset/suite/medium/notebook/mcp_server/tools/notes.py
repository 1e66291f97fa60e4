"""A notebook of Markdown files, one for each note. A tool that raises writes nothing.

Notes are read and written only through read_text and write_text. A note's lines are text.split("\\n"), numbered
from 1. A link to another note is what LINK matches: [[name]], or [[name|label]]. Names are matched exactly.
"""

import re
from pathlib import Path

NOTES = Path(__file__).resolve().parents[2] / "data" / "notes"
LINK = re.compile(r"\[\[(?P<name>[a-z0-9-]+)(?P<label>\|[^\]\n]*)?\]\]")


def note_path(name: str) -> Path:
    """Where a note is kept, whether or not it exists. ValueError for a bad name."""
    if not re.fullmatch(r"[a-z0-9-]{1,30}", name):
        raise ValueError("A name is 1 to 30 small letters, digits and hyphens.")
    return NOTES / f"{name}.md"


def note_names() -> list[str]:
    return sorted(path.stem for path in NOTES.glob("*.md"))


def read_text(name: str) -> str:
    """ValueError for a bad name or a missing note."""
    if not note_path(name).exists():
        raise ValueError("There is no such note.")
    return note_path(name).read_bytes().decode()


def write_text(name: str, text: str) -> None:
    """ValueError for a bad name."""
    note_path(name).write_bytes(text.encode())


def register_note_tools(mcp):
    @mcp.tool
    def save_note(name: str, text: str, append: bool = False) -> dict:
        """Write a note, and return {"created": whether it is new, "characters": the length of all it now holds}.

        The text is stripped of whitespace at its end only, and gets one final newline. With append, a note that
        exists keeps its old text, unchanged, followed by one more newline and the new text; otherwise it is
        replaced. Raise ValueError for a bad name, or if text is empty or only whitespace.
        """
        if not text.strip():
            raise ValueError("The note is empty.")
        created = not note_path(name).exists()
        text = text.rstrip() + "\n"
        if append and not created:
            text = read_text(name) + "\n" + text
        write_text(name, text)
        return {"created": created, "characters": len(text)}

    @mcp.tool
    def note_outline(name: str) -> list[dict]:
        """Return a note's headings in order, as {"level", "title", "line"}. read_text's ValueError passes on.

        A heading is a line that starts with 1 to 6 "#" (its level) and a space. The title is the rest, stripped;
        a heading whose title is empty is left out. Each line that starts with three backticks opens or closes a
        block of code, inside which nothing is a heading. A block that is not closed runs to the end.
        """
        headings = []
        in_code = False
        for number, line in enumerate(read_text(name).split("\n"), 1):
            if line.startswith("```"):
                in_code = not in_code
            match = re.match(r"(#{1,6}) (.*)", line)
            if match and not in_code and match[2].strip():
                headings.append({"level": len(match[1]), "title": match[2].strip(), "line": number})
        return headings

    @mcp.tool
    def toggle_task(name: str, number: int) -> dict:
        """Tick or untick a note's task, counted from 1, and leave every other character as it is.

        A task is any line that starts with any number of spaces and then "- [ ] " (open), or "- [x] " or "- [X] "
        (done). Ticking writes a small x. Return {"task": the rest of the line, stripped, "done": its new state,
        "open": how many of the note's tasks are now open}. Raise ValueError if there is no such note or task.
        """
        text = read_text(name)
        tasks = list(re.finditer(r"^ *- \[([ xX])\] (.*)", text, re.MULTILINE))
        if not 1 <= number <= len(tasks):
            raise ValueError("There is no such task.")
        task = tasks[number - 1]
        done = task[1] == " "
        write_text(name, text[: task.start(1)] + ("x" if done else " ") + text[task.end(1) :])
        open_before = sum(other[1] == " " for other in tasks)
        return {"task": task[2].strip(), "done": done, "open": open_before - 1 if done else open_before + 1}

    @mcp.tool
    def note_links(name: str) -> dict:
        """Return {"outgoing", "broken", "incoming"} for a note. read_text's ValueError passes on.

        `outgoing` names the existing notes that it links to, and `broken` the missing ones, each once, in order of
        first appearance. `incoming` names the notes that link to it, sorted. A note's links to itself are in none
        of the lists. Links count wherever they stand, in code too.
        """
        names = note_names()
        targets = dict.fromkeys(link["name"] for link in LINK.finditer(read_text(name)) if link["name"] != name)
        return {
            "outgoing": [target for target in targets if target in names],
            "broken": [target for target in targets if target not in names],
            "incoming": [
                other
                for other in names
                if other != name and any(link["name"] == name for link in LINK.finditer(read_text(other)))
            ],
        }

    @mcp.tool
    def rename_note(name: str, new_name: str) -> dict:
        """Rename a note's file, and point every link to it, in all notes and in itself, at the new name.

        Labels and all other text stay. Return {"links": how many were changed, "notes": the sorted names, after
        renaming, of the notes that hold them}. Raise ValueError for a bad name, if the note is missing, or if a
        note called new_name exists, as it does when the two names are the same.
        """
        if not note_path(name).exists() or note_path(new_name).exists():
            raise ValueError("The note is missing, or the new name is taken.")
        note_path(name).rename(note_path(new_name))

        def repoint(link):
            return f"[[{new_name}{link['label'] or ''}]]" if link["name"] == name else link.group()

        counts = {}
        for other in note_names():
            text = read_text(other)
            count = sum(link["name"] == name for link in LINK.finditer(text))
            if count:
                counts[other] = count
                write_text(other, LINK.sub(repoint, text))
        return {"links": sum(counts.values()), "notes": list(counts)}

    @mcp.tool
    def search_notes(phrase: str, limit: int = 10) -> dict:
        """Find the lines of all notes that contain phrase, unstripped, both compared after str.casefold.

        Return {"total": how many lines match, "hits": the first `limit` of them as {"note", "line", "text"}}, in
        order of note name and line number; `text` is the line, stripped. Raise ValueError if phrase is "" or if
        limit is negative.
        """
        if not phrase or limit < 0:
            raise ValueError("Give a phrase, and a limit that is not negative.")
        hits = [
            {"note": name, "line": number, "text": line.strip()}
            for name in note_names()
            for number, line in enumerate(read_text(name).split("\n"), 1)
            if phrase.casefold() in line.casefold()
        ]
        return {"total": len(hits), "hits": hits[:limit]}
