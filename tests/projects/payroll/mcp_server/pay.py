"""SHIFTS maps an employee's name to the hours of each shift, in the order in which they were recorded."""

import csv
import re
from pathlib import Path

SHIFTS: dict[str, list[float]] = {}
RATES = {"junior": 18.4, "senior": 27.75, "lead": 33.1}
EXPORTS = Path("exports")


def record_shift(employee: str, start: str, end: str) -> dict:
    """Record a shift given as HH:MM times. One that ends before it starts runs past midnight.
    Shifts over 6 hours lose a 30-minute break. Returns hours (2 decimals) and shifts, the employee's count."""
    (h1, m1), (h2, m2) = (map(int, t.split(":")) for t in (start, end))
    minutes = (h2 * 60 + m2 - h1 * 60 - m1) % 1440
    if minutes > 360:
        minutes -= 30
    hours = round(minutes / 60, 2)
    SHIFTS.setdefault(employee, []).append(hours)
    return {"hours": hours, "shifts": len(SHIFTS[employee])}


def compute_pay(hours: float, grade: str, tax_rate: float = 0.15) -> dict:
    """Gross pay at the grade's rate, with hours over 40 paid one and a half times. Returns gross, tax and net,
    each rounded to cents from unrounded amounts, and a one-line summary with the hours and the net pay."""
    if grade not in RATES:
        return {"error": "Unknown grade", "known": list(RATES)}
    overtime = max(0, hours - 40)
    gross = (hours - overtime) * RATES[grade] + overtime * RATES[grade] * 1.5
    tax = gross * tax_rate
    return {"gross": round(gross, 2), "tax": round(tax, 2), "net": round(gross - tax, 2), "summary": f"{hours:g} h → ${gross - tax:,.2f} net"}


def validate_employee(record: dict) -> dict:
    """Check that name is not blank, that email looks like a@b.c and that age is from 16 to 70.
    Returns valid, and problems: one sentence for each check that fails."""
    problems = []
    if not record.get("name", "").strip():
        problems.append("Name is required")
    if not re.fullmatch(r"[^@\s]+@[^@\s]+\.[^@\s]+", record.get("email", "")):
        problems.append("Email address is not valid")
    if not 16 <= record.get("age", 0) <= 70:
        problems.append("Age must be between 16 and 70")
    return {"valid": not problems, "problems": problems}


def export_payslips(filename: str, min_hours: float = 0) -> dict:
    """Write EXPORTS/filename as CSV with the columns employee, shifts, hours (the sum, rounded to 2 places), by name,
    for those with at least min_hours. Returns rows and size_bytes."""
    EXPORTS.mkdir(exist_ok=True)
    rows = [[name, len(h), round(sum(h), 2)] for name, h in sorted(SHIFTS.items()) if sum(h) >= min_hours]
    with open(EXPORTS / filename, "w", newline="") as file:
        csv.writer(file).writerows([["employee", "shifts", "hours"], *rows])
    return {"rows": len(rows), "size_bytes": (EXPORTS / filename).stat().st_size}


def initials(full_name: str, dots: bool = True) -> str:
    """The upper-case first letter of each word, each followed by a dot if dots is set."""
    return "".join(word[0].upper() + ("." if dots else "") for word in full_name.split())
