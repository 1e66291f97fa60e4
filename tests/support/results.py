"""Build results by hand, for the tests of metrics, storage and reports."""

from mcpflow.results.records import DatasetResult, Run, StageResult, Status, ToolResult, WorkflowResult, WorkflowStep
from mcpflow.results.report import Report

STAGES = ("syntax", "registration", "individual", "behavior")
STATUSES = {"P": Status.PASSED, "F": Status.FAILED, "E": Status.ERROR, "S": Status.SKIPPED}

# Acts in HTML, Markdown, XML or a terminal unless it is escaped.
MARKUP = '</script><img src=x onerror="window.hit=1"> | [link](x) `a` *b* $c$ ]]> &amp; \x1b[2J\x00\ud800\uffff\nnext'


def stage(letter, name=""):
    return StageResult(STATUSES[letter], f"{name} went wrong" if letter in "FE" else "")


def tool(name="add", verdicts="PPPP", *, names=STAGES, **fields):
    """`verdicts` has a letter for each stage: Passed, Failed, Error, Skipped, or "-" where it does not apply."""
    stages = {key: stage(letter, key) for key, letter in zip(names, verdicts, strict=False) if letter != "-"}
    code = f"def {name}(a, b):\n    return a + b\n"
    return ToolResult(**{"name": name, "stages": stages, "code": code, "reply": f"```\n{code}```", **fields})


def workflow(*tools, name="Math", verdict="P", **fields):
    steps = tuple(
        WorkflowStep(id=str(n), name=one.name, tools=(one.name,), next_steps=(str(n + 1),) if n < len(tools) else ())
        for n, one in enumerate(tools, 1)
    )
    defaults = {
        "workflow_id": name.lower().replace(" ", "_"),
        "workflow_name": name,
        "sample": tools[0].sample if tools else 0,
        "stages": {"workflow": stage(verdict, "workflow")} if verdict else {},
        "steps": steps,
    }
    return WorkflowResult(tools=tools, **defaults | fields)


def sampled(name="Math", **tools):
    """A workflow's samples. Each tool has a letter a sample, which is the verdict of its last stage."""
    return [
        workflow(*(tool(key, "PPP" + letter, sample=n) for key, letter in zip(tools, letters, strict=True)), name=name)
        for n, letters in enumerate(zip(*tools.values(), strict=True))
    ]


def run(*workflows, dataset="example", errors=(), **fields):
    datasets = (DatasetResult(name=dataset, workflows=workflows, errors=errors),)
    return Run(**{"model": "openai/test", "stages": (*STAGES, "workflow"), "datasets": datasets, **fields})


def report(*workflows, **fields):
    return Report((run(*workflows, **fields),))


def marked_up_report():
    """Every text that a dataset, a model or a plugin supplies is MARKUP."""
    details = {"input": {MARKUP: MARKUP}, "expected": MARKUP, "actual": [MARKUP], MARKUP: MARKUP}
    failure = StageResult(Status.FAILED, MARKUP, details=details, stdout=MARKUP, stderr=MARKUP)
    texts = dict.fromkeys(["reply", "code", "prompt"], MARKUP)
    tools = (
        tool(MARKUP, stages={"individual": stage("P"), MARKUP: failure}, original="def f(): ...", **texts),
        tool("other", "", error=MARKUP),
    )
    steps = (WorkflowStep(id=MARKUP, name=MARKUP, tools=(MARKUP,), next_steps=(MARKUP, MARKUP + "?")),)
    result = workflow(*tools, name=MARKUP, stages={"workflow": failure}, left_out={MARKUP: MARKUP}, steps=steps)
    fields = dict.fromkeys(["dataset", "model", "prompt", "stopped"], MARKUP)
    return report(result, errors=(MARKUP,), notes=(MARKUP,), skipped_stages=(MARKUP + "!",), **fields)


def files_in(folder):
    """The content of each file that is not hidden, by relative path."""
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in paths.items() if "/." not in f"/{name}"}


def large_report(workflows, tools=10, models=1):
    """Results of a realistic size: a 10 kB prompt whose first part a workflow's tools share, and a failure in five."""
    body = "".join(f"    value_{n} = compute(a, b, {n})\n" for n in range(20))

    def one(flow, number, model):
        name = f"tool_{flow}_{number}"
        context = f"Workflow {flow}\n" + "Some of the project's text.\n" * 350
        texts = {"original": f"def {name}():\n{body}", "code": f"def {name}():\n{body}    return {model}\n"}
        verdicts = "PPPP" if (flow + number + model) % 5 else "PPPF"
        return tool(name, verdicts, prompt=f"{context}\nWrite {name}.", reply=f"```\n{texts['code']}```", **texts)

    def flows(model):
        return (workflow(*(one(w, t, model) for t in range(tools)), name=f"Flow {w}") for w in range(workflows))

    return Report(tuple(run(*flows(model), model=f"openai/m{model}") for model in range(models)))
