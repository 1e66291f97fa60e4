// The data is laid out by reports/details.py. Its texts enter the page as text nodes only.
const { paragraphs, results } = JSON.parse(document.getElementById("data").textContent);
const MARKS = { passed: "✓", failed: "✗", error: "!", skipped: "–" };

const text = (numbers) => numbers.map((number) => paragraphs[number]).join("\n\n");
const wentWrong = (result) => result.status === "failed" || result.status === "error";

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function badge(status, label) {
  return element("span", `badge ${status}`, `${MARKS[status]} ${label}`);
}

function panel(label, ...content) {
  const pre = element("pre", "", ...content);
  pre.tabIndex = 0;
  return element("section", "", element("h4", "", label), pre);
}

function panels(labelled) {
  return labelled.map(([label, numbers]) => panel(label, text(numbers)));
}

function diffPanel(numbers) {
  const tones = { "+": "passed", "-": "failed" };
  const lines = text(numbers).split("\n").map((line) => element("span", `line ${tones[line[0]] ?? ""}`, line));
  return panel("Diff: the original (−) against the model's code (+)", ...lines);
}

function stageSection(stage) {
  const heading = element("p", `notice ${stage.status}`, element("b", "", stage.name), `  ${stage.message}`);
  const evidence = stage.evidence.length ? [element("div", "columns", ...panels(stage.evidence))] : [];
  return element("div", "stage", heading, ...evidence, ...panels(stage.output));
}

function toolLink(number) {
  const link = element("button", "", badge(results[number].status, results[number].name));
  link.dataset.result = number;
  return link;
}

const dialog = document.getElementById("details");

function showDetails(result) {
  const fine = result.stages.filter((stage) => !wentWrong(stage));
  const parts = [
    element("div", "toolbar", ...result.stages.map((stage) => badge(stage.status, stage.name))),
    ...result.stages.filter(wentWrong).map(stageSection),
    ...result.notes.map((note) => element("p", "notice error", note)),
    ...(result.tools.length ? [element("div", "toolbar", "Its tools:", ...result.tools.map(toolLink))] : []),
    ...(result.diff.length ? [diffPanel(result.diff)] : []),
    ...panels(result.texts),
    ...fine.filter((stage) => stage.message || stage.evidence.length || stage.output.length).map(stageSection),
  ];
  document.getElementById("details-title").replaceChildren(result.name, badge(result.status, result.status));
  document.getElementById("details-where").textContent = text(result.where);
  document.getElementById("details-body").replaceChildren(...parts);
  if (!dialog.open) dialog.showModal();
  dialog.querySelector("header button").focus();
  dialog.scrollTop = 0;
}

document.addEventListener("click", (event) => {
  const opener = event.target.closest("[data-result]");
  if (opener) showDetails(results[opener.dataset.result]);
  else if (event.target === dialog) dialog.close();
});

// Shows the matching items of a list a page at a time, so that thousands of them cost no layout.
function pager(items, button, size) {
  let matching = items;
  let limit = size;
  function draw() {
    const shown = new Set(matching.slice(0, limit));
    for (const item of items) item.hidden = !shown.has(item);
    button.hidden = matching.length <= limit;
  }
  button.addEventListener("click", () => {
    const next = matching[limit];
    limit += 4 * size;
    draw();
    next.querySelector("button").focus();
  });
  return (matches) => {
    matching = items.filter(matches);
    limit = size;
    draw();
    return matching.length;
  };
}

const filters = document.getElementById("filters");
const rows = [...document.querySelectorAll("#grid tbody tr")];
const filterRows = pager(rows, document.getElementById("more-tools"), 100);
const filterFlows = pager([...document.querySelectorAll(".flow")], document.getElementById("more-workflows"), 12);

function searchable(result) {
  const reasons = result.stages.filter(wentWrong).map((stage) => `${stage.name}: ${stage.message}`);
  result.searchable ??= [result.name, text(result.where), ...reasons, ...result.notes].join("\n").toLowerCase();
  return result.searchable;
}

function applyFilters() {
  const { search, verdict, stage, run } = Object.fromEntries(new FormData(filters));
  const words = search.toLowerCase().split(/\s+/);
  const found = (result) => words.every((word) => searchable(result).includes(word));
  const hasError = (result) => result.stages.some((one) => one.status === "error");
  const matches = (result) =>
    (!verdict || result.status === verdict || (verdict === "error" && hasError(result))) &&
    (!stage || result.stages.some((one) => one.name === stage && wentWrong(one))) &&
    found(result);

  const count = filterRows((row) => {
    let any = false;
    row.querySelectorAll(".marks").forEach((cell, column) => {
      for (const mark of cell.children) {
        const matched = (!run || Number(run) === column) && matches(results[mark.dataset.result]);
        mark.classList.toggle("unmatched", !matched);
        any ||= matched;
      }
    });
    return any;
  });
  filterFlows((flow) => [...flow.querySelectorAll("[data-result]")].some((one) => found(results[one.dataset.result])));
  document.getElementById("count").value = `${count} of ${rows.length} tools`;
}

filters.addEventListener("input", applyFilters);
filters.addEventListener("submit", (event) => event.preventDefault());
applyFilters();

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !dialog.open && !event.target.matches("input, select")) {
    event.preventDefault();
    filters.elements.search.focus();
  } else if ((event.key === "Enter" || event.key === " ") && event.target.matches("g[data-result]")) {
    event.preventDefault();
    showDetails(results[event.target.dataset.result]);
  }
});
