// Makes the whole page follow the filters. What they leave out is hidden, or dimmed and out of the Tab order.
const filters = document.getElementById("filters");
const WORST_FIRST = ["failed", "error", "skipped", "passed"];
const runLabels = [...filters.elements.run.options].slice(1).map((option) => option.value);

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const rank = (number) => WORST_FIRST.indexOf(results[number].status);
const worst = (numbers) => numbers.reduce((a, b) => (rank(b) < rank(a) ? b : a), numbers[0]);
const stageLine = (stage) => `${stage.name}: ${stage.message}`;

let chosen; // the filters as last applied
let matching; // for each result, whether it passes them

function readFilters() {
  const { search, verdict, stage, run } = Object.fromEntries(new FormData(filters));
  return { words: search.toLowerCase().split(/\s+/).filter(Boolean), verdict, stage, run: runLabels.indexOf(run) };
}

function matches(result) {
  const { words, verdict, stage, run } = chosen;
  if (run >= 0 && result.run !== run) return false;
  const problems = result.stages.filter((one) => wentWrong(one) && (!stage || one.name === stage));
  if (stage && !problems.length) return false;
  // A failed result can have met an error too.
  const statuses = stage ? problems.map((one) => one.status) : [result.status, ...problems.map((one) => one.status)];
  if (verdict && !statuses.includes(verdict)) return false;
  if (!words.length) return true;
  const said = [result.name, result.kind, text(result.where), ...problems.map(stageLine), ...result.notes];
  const searched = said.join("\n").toLowerCase();
  return words.every((word) => searched.includes(word));
}

// The stages that went wrong, starting with the one that the filters ask about.
function problemsOf(result) {
  const found = (stage) => chosen.words.filter((word) => stageLine(stage).toLowerCase().includes(word)).length;
  const by = (score) => (a, b) => score(b) - score(a);
  return result.stages
    .filter(wentWrong)
    .sort(by((stage) => stage.status === "failed"))
    .sort(by(found))
    .sort(by((stage) => stage.status === chosen.verdict))
    .sort(by((stage) => stage.name === chosen.stage));
}

function point(target, number) {
  if (number === undefined) delete target.dataset.result;
  else target.dataset.result = number;
}

function dim(button, dimmed) {
  button.classList.toggle("unmatched", dimmed);
  button.disabled = dimmed;
}

const marksIn = (item) => all(".mark", item).map((mark) => Number(mark.dataset.result));

function drawMarksAndReason(item, withModel) {
  for (const mark of all(".mark", item)) dim(mark, !matching[mark.dataset.result]);
  const number = worst(marksIn(item).filter((one) => matching[one]));
  const result = results[number];
  const reason = result && (result.error || problemsOf(result).map(stageLine)[0]);
  const line = item.querySelector(".reason div");
  line.textContent = reason ? `${withModel ? `${runLabels[result.run]} · ` : ""}${reason.slice(0, 400)}` : "";
  point(line, reason ? number : undefined);
}

function drawRow(row) {
  drawMarksAndReason(row, runLabels.length > 1 && chosen.run < 0);
  all(".marks", row).forEach((cell, run) => {
    cell.hidden = chosen.run >= 0 && run !== chosen.run;
    if (runLabels.length > 1) cell.dataset.label = runLabels[run];
  });
}

function drawFlow(flow) {
  drawMarksAndReason(flow, false);
  for (const node of all("[data-results]", flow)) {
    const numbers = node.dataset.results.split(" ").map(Number);
    const number = worst(numbers.filter((one) => matching[one]));
    const { status } = results[number ?? numbers[0]];
    node.className = `node ${status}`;
    node.querySelector("b").textContent = MARKS[status];
    dim(node, number === undefined);
    point(node, number);
  }
}

// Shows the items that have a matching result, worst first and a page at a time, so that thousands cost no layout.
function pager({ parent, button, size, resultsOf, draw }) {
  const items = [...parent.children].map((item) => ({ item, numbers: resultsOf(item) }));
  let found = [];
  function extend(count) {
    const page = found.slice(parent.children.length, parent.children.length + count).map(({ item }) => item);
    page.forEach(draw);
    parent.append(...page);
    button.hidden = found.length === parent.children.length;
    return page;
  }
  button.addEventListener("click", () => extend(4 * size)[0].querySelector("button:enabled")?.focus());
  return () => {
    found = items
      .map(({ item, numbers }) => ({ item, number: worst(numbers.filter((one) => matching[one])) }))
      .filter(({ number }) => number !== undefined)
      .sort((a, b) => rank(a.number) - rank(b.number));
    parent.replaceChildren();
    extend(size);
    return [found.length, items.length];
  };
}

const listTools = pager({
  parent: document.querySelector("#grid tbody"),
  button: document.getElementById("more-tools"),
  size: 100,
  resultsOf: marksIn,
  draw: drawRow,
});
const listFlows = pager({
  parent: document.getElementById("flows"),
  button: document.getElementById("more-workflows"),
  size: 12,
  resultsOf: (flow) => marksIn(flow).flatMap((number) => [number, ...results[number].tools]),
  draw: drawFlow,
});

function applyFilters() {
  const wanted = readFilters();
  // Opening or closing a result must leave the list as it is, with its pages and its focus.
  if (JSON.stringify(wanted) === JSON.stringify(chosen)) return;
  chosen = wanted;
  matching = results.map(matches);
  const run = chosen.run < 0 ? "all" : String(chosen.run);
  for (const one of all("[data-totals]")) one.hidden = one.dataset.totals !== run;
  for (const one of all("[data-runs]")) one.hidden = run !== "all" && !one.dataset.runs.split(" ").includes(run);
  for (const row of all(".funnel tr")) row.classList.toggle("unmatched", !!chosen.stage && row.dataset.stage !== chosen.stage);
  document.getElementById("count").value = `${listTools().join(" of ")} tools`;
  document.getElementById("no-workflows").hidden = listFlows()[0] > 0;
}

filters.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !dialog.open && !event.target.matches("input, select")) {
    event.preventDefault();
    filters.elements.search.focus();
  }
});
