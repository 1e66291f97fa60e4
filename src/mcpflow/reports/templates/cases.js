{
  const [search, status, nothing] = ["search", "status", "nothing"].map((id) => document.getElementById(id));
  const cases = [...document.querySelectorAll(".case")].map((row) => [row, row.textContent.toLowerCase()]);
  const filter = () => {
    const wanted = search.value.trim().toLowerCase();
    for (const [row, text] of cases) {
      row.hidden = !text.includes(wanted) || (status.value !== "" && row.dataset.status !== status.value);
    }
    nothing.hidden = cases.some(([row]) => !row.hidden);
  };
  search.addEventListener("input", filter);
  status.addEventListener("input", filter);
}
