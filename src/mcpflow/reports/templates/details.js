// Fills the dialog with a result. The data is laid out by reports/details.py, and enters the page as text nodes only.
const { paragraphs, results } = JSON.parse(document.getElementById("data").textContent);
const MARKS = { passed: "✓", failed: "✗", error: "!", skipped: "–" };
const dialog = document.getElementById("details");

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

function block(content) {
  const pre = element("pre", "");
  for (const part of content) pre.append(part); // there can be more lines than a call takes arguments
  pre.tabIndex = 0;
  return pre;
}

const section = (label, content) => element("section", "", element("h4", "", label), content);
const folded = (label, content) => element("details", "", element("summary", "", label), content);
const panels = (labelled) => labelled.map(([label, numbers]) => section(label, block([text(numbers)])));

function markedLines(numbers, toneOf) {
  return block(text(numbers).split("\n").map((line, number) => element("span", `line ${toneOf(line, number)}`, line)));
}

function diffPanel(numbers) {
  const tones = { "+": "passed", "-": "failed" };
  const lines = markedLines(numbers, (line) => tones[line[0]] ?? "");
  return section("Diff: the original (−) against the model's code (+)", lines);
}

function evidencePanel([label, numbers, differing]) {
  const marked = new Set(differing);
  const tone = label === "expected" ? "differs passed" : "differs failed";
  return section(label, markedLines(numbers, (_, number) => (marked.has(number) ? tone : "")));
}

function stageSection({ name, status, message, calls = [], where, evidence = [], output = [], folded: rest = [] }) {
  const parts = [element("p", `notice ${status}`, element("b", "", name), `  ${message}`)];
  if (calls.length > 1) {
    const items = calls.map((call) => element("li", "", element("code", "", call)));
    parts.push(section("The calls, in order. The last shows the fault", element("ol", `calls ${status}`, ...items)));
  }
  if (where) parts.push(element("p", "muted small", "The difference is in ", element("code", "", where)));
  if (evidence.length) parts.push(element("div", "columns", ...evidence.map(evidencePanel)));
  parts.push(...panels(output), ...rest.map(([label, numbers]) => folded(label, block([text(numbers)]))));
  return element("div", "stage", ...parts);
}

function toolLink(number) {
  const link = element("button", "", badge(results[number].status, results[number].name));
  link.dataset.result = number;
  return link;
}

// `problems` are the stages that went wrong, in the order in which to show them.
function showDetails(result, problems) {
  const fine = result.stages.filter((stage) => !wentWrong(stage) && (stage.message || stage.evidence));
  const parts = [
    element("div", "toolbar", ...result.stages.map((stage) => badge(stage.status, stage.name))),
    ...problems.map(stageSection),
    ...result.notes.map((note) => element("p", "notice error", note)),
    ...(result.tools.length ? [element("div", "toolbar", "Its tools:", ...result.tools.map(toolLink))] : []),
    ...(result.diff.length ? [diffPanel(result.diff)] : []),
    ...panels(result.texts),
    ...fine.map((stage) => folded(`${stage.name} ${stage.status}${stage.message && `: ${stage.message}`}`, stageSection(stage))),
  ];
  const verdict = badge(result.status, result.kind ? `${result.status}: ${result.kind}` : result.status);
  document.getElementById("details-title").replaceChildren(result.name, verdict);
  document.getElementById("details-where").textContent = text(result.where);
  document.getElementById("details-body").replaceChildren(...parts);
  if (!dialog.open) dialog.showModal();
  document.getElementById("close").focus();
  dialog.scrollTop = 0;
  for (const pre of dialog.querySelectorAll("pre:has(.differs)")) {
    pre.scrollTop = pre.querySelector(".differs").offsetTop - pre.clientHeight / 2;
  }
}
