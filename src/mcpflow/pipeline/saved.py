"""Replies that were made elsewhere: a `--replies` file or results folder, or those recorded for the example."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from attrs import evolve

from mcpflow.config import Config
from mcpflow.datasets.records import Project
from mcpflow.errors import ConfigError
from mcpflow.generation.replies import SavedReply, read_replies, replies_of
from mcpflow.pipeline.asking import first_request
from mcpflow.pipeline.catalog import Dataset, is_named
from mcpflow.pipeline.pending import PendingWorkflow, chosen_tools
from mcpflow.pipeline.plan import Plan
from mcpflow.pipeline.recorded import RECORDED_REPLIES, is_the_example, recorded_replies
from mcpflow.pipeline.solver import Judging, Solver
from mcpflow.pipeline.survey import Survey
from mcpflow.results.layout import REPLIES
from mcpflow.results.records import TOOLS_GENERATION, Origin, Provenance, Run, ToolResult
from mcpflow.results.storage import holds_results, read_runs
from mcpflow.textfiles import did_you_mean
from mcpflow.wire.call import show_value


class SavedReplies(Solver):
    """The lines of one model with one prompt and task. `source` is the run that they are from, if that is at hand."""

    def __init__(
        self,
        path: Path,
        replies: Sequence[SavedReply],
        datasets: Sequence[Dataset],
        config: Config,
        source: Run | None = None,
    ) -> None:
        model, prompt, task = (source.model, source.prompt, source.task) if source else replies[0].run
        super().__init__(model or f"replies/{path.stem}", prompt, task)
        if own := next((reply for reply in replies if reply.extra.get("task")), None):
            named = show_value(own.extra["task"])
            self.notes.append(f"Line {own.line} has the `task` {named}, which is none. It was judged as {task}.")
        self._provenance = _provenance(replies, source)
        if self._provenance.replay_of:
            self.notes.append("No model was asked: saved replies were judged again. Tokens and cost are their run's.")
        if source and source.stopped:
            self.notes.append(f"The run that they are from had stopped early: {source.stopped}")
        self._datasets = datasets
        self._path = path
        self._config = config
        self._lines = {dataset.name: [r for r in replies if _is_for(r, dataset)] for dataset in datasets}
        self._assigned: dict[tuple[Project, str, int], SavedReply] = {}
        matched = {reply.line for lines in self._lines.values() for reply in lines}
        if strays := [reply for reply in replies if reply.line not in matched]:
            self.notes.append(f"Not judged: {len(strays)} replies for other datasets; {_stray(strays[0], datasets)}")
        if silent := [name for name, lines in self._lines.items() if not lines]:
            self.notes.append(f"Not evaluated, as {path.name} has no reply for them: {', '.join(silent)}.")

    def provenance(self) -> Provenance:
        return self._provenance

    def projects_in(self, dataset: Dataset) -> Sequence[Project]:
        # Only a survey shows whether a project without replies was to have any.
        if self._config.tools or self.task != TOOLS_GENERATION:
            return dataset.projects
        lines = self._lines[dataset.name]
        unplaced = any(not _possible_homes(reply, dataset) for reply in lines)  # to be reported by lay_out
        return [p for p in dataset.projects if unplaced or any(p in _possible_homes(r, dataset) for r in lines)]

    def known_replies(self) -> list[str] | None:
        if not all(is_the_example(project) for dataset in self._datasets for project in dataset.projects):
            return None
        return [saved.reply for lines in self._lines.values() for saved in lines]

    def lay_out(self, dataset: Dataset, surveys: dict[Project, Survey]) -> list[PendingWorkflow]:
        by_project: dict[Project, list[SavedReply]] = defaultdict(list)
        for reply in self._lines[dataset.name]:
            if home := self._home(reply, dataset, surveys):
                by_project[home].append(evolve(reply, tool=reply.tool or next(iter(surveys[home].problems))))
        workflows = []
        for project in filter(by_project.__contains__, surveys):
            samples = self._number(by_project[project], dataset)
            wanted = self._config.samples or len(samples)
            if wanted != len(samples):
                self.notes.append(
                    f"{project.workflow_name}: {wanted} samples asked for; {self._path.name} has {len(samples)}."
                )
            for sample, replies in enumerate(samples[:wanted]):
                self._assigned |= {(project, tool, sample): reply for tool, reply in replies.items()}
                workflows.append(
                    PendingWorkflow.blank(project, surveys[project], sample, self._config, replied=replies)
                )
        answered = {pending.project for pending in workflows if pending.tools}
        self.unanswered += [
            f"{dataset.name}/{project.workflow_id}"
            for project in dataset.projects
            if project not in answered and (project not in surveys or chosen_tools(surveys[project], self._config))
        ]
        return workflows

    async def produce(self, pending: PendingWorkflow, tool: str, judge: Judging) -> ToolResult:
        saved = self._assigned[pending.project, tool, pending.sample]
        origin = saved.origin or Origin()
        asked = first_request(origin.prompt_text) or None
        earlier = [await judge.verdict(reply, truncated, asked) for reply, truncated in origin.earlier_replies]
        result = await judge.verdict(saved.reply, saved.extra.get("truncated") is True, asked)
        return evolve(
            result.after(earlier),
            extra=saved.extra,
            prompt=origin.prompt_text,
            usage=origin.usage,
            reasoning=origin.reasoning,
            answered_by=origin.answered_by,
        )

    def _home(self, reply: SavedReply, dataset: Dataset, surveys: dict[Project, Survey]) -> Project | None:
        """The one project that a reply is for. Where there is none, the reason is recorded."""
        possible = _possible_homes(reply, dataset)
        known = {project: surveys[project] for project in possible if project in surveys}
        homes = [project for project, survey in known.items() if _has_its_problem(survey, reply)]
        if len(homes) == 1:
            return homes[0]
        if homes:
            names = ", ".join(project.workflow_id for project in homes)
            what = f"a tool {reply.tool!r}" if self.task == TOOLS_GENERATION else "this task"
            problem = f'several workflows have {what} ({names}). Add "workflow" to the line.'
        elif known and all(survey.unsuitable for survey in known.values()):
            problem = " ".join(survey.unsuitable for survey in known.values())
        elif reason := next((s.unsupported[reply.tool] for s in known.values() if reply.tool in s.unsupported), ""):
            self.notes.append(f"Not judged: the reply for {reply.tool}, which cannot be regenerated: {reason}")
            return None
        elif dataset.errors or len(known) < len(possible):
            return None  # it may be for a project that failed, and that failure is reported
        elif not possible:
            names = did_you_mean(reply.workflow, [project.workflow_id for project in dataset.projects])
            problem = f"the dataset {dataset.name!r} has no workflow {reply.workflow!r}. {names}"
        else:
            names = did_you_mean(reply.tool, {name for survey in known.values() for name in survey.problems})
            what = "tool" if self.task == TOOLS_GENERATION else f"`tool` for {self.task} named"
            problem = f"the dataset {dataset.name!r} has no {what} {reply.tool!r}. {names}"
        self._complain(dataset, reply, problem)
        return None

    def _number(self, replies: list[SavedReply], dataset: Dataset) -> list[dict[str, SavedReply]]:
        """The replies by sample and tool. Given numbers keep their order; other lines fill the first free places."""
        ranks = {given: rank for rank, given in enumerate(sorted({r.sample for r in replies if r.sample is not None}))}
        samples: dict[int, dict[str, SavedReply]] = defaultdict(dict)
        for reply in sorted(replies, key=lambda reply: reply.sample is None):
            free = (number for number in count() if reply.tool not in samples[number])
            place = samples[next(free) if reply.sample is None else ranks[reply.sample]]
            if (taken := place.setdefault(reply.tool, reply)) is not reply:
                problem = f"line {taken.line} is sample {reply.sample} of {reply.tool!r} too. Renumber or remove one."
                self._complain(dataset, reply, problem)
        return [samples[number] for number in sorted(samples)]

    def _complain(self, dataset: Dataset, reply: SavedReply, problem: str) -> None:
        self.errors.setdefault(dataset.name, []).append(f"{self._path}, line {reply.line}: {problem}")


def replies_by_run(path: Path, datasets: Sequence[Dataset], config: Config, plan: Plan) -> list[SavedReplies]:
    """One solver for each run of a results folder, or for each model, prompt and task that a file names."""
    groups: list[tuple[list[SavedReply], Run | None]]
    if holds_results(path):
        runs = read_runs(path)
        groups = list(zip(replies_of(runs), runs, strict=True))
        path = (path if path.is_dir() else path.parent) / REPLIES
    else:
        if path.is_dir() and not (path := path / REPLIES).is_file():
            raise ConfigError(
                f"{path.parent}: holds no results. Give the folder that a run wrote, or a file of replies."
            )
        by_run: dict[tuple[str, str, str], list[SavedReply]] = defaultdict(list)
        for reply in read_replies(
            path, plan.tasks, config.tasks[0] if len(config.tasks or ()) == 1 and config.tasks else TOOLS_GENERATION
        ):
            by_run[reply.run].append(reply)
        groups = [(lines, None) for lines in by_run.values()]
    groups = [([_renamed(reply, datasets) for reply in lines], run) for lines, run in groups]
    if not (replies := [reply for lines, _ in groups for reply in lines]):
        raise ConfigError(f"{path.parent}: its runs got no reply, so there is nothing to judge. Run the model again.")
    if not any(_is_for(reply, dataset) for reply in replies for dataset in datasets):
        raise ConfigError(f"{path}: no reply is for a dataset of this run: {_stray(replies[0], datasets)}")
    solvers = [SavedReplies(path, lines, datasets, config, run) for lines, run in groups]
    present = list(dict.fromkeys(solver.task for solver in solvers))
    wanted = [plan.of(task).name for task in config.tasks or present]
    if lacking := [task for task in wanted if task not in present]:
        raise ConfigError(
            f"{path}: no reply is for the task {lacking[0]}. They are for {', '.join(present)}. "
            'Choose that with --task, or correct "task" in the lines.'
        )
    chosen = [solver for solver in solvers if solver.task in wanted]
    if others := [task for task in present if task not in wanted]:
        chosen[0].notes.append(f"Not judged: the replies for {', '.join(others)}, which was not chosen.")
    return chosen


def replies_of_the_example(datasets: Sequence[Dataset], config: Config) -> SavedReplies:
    """Raises ConfigError for any other dataset or task, which needs a model."""
    if [is_the_example(project) for dataset in datasets for project in dataset.projects] != [True] or set(
        config.tasks or ()
    ) - {TOOLS_GENERATION}:
        raise ConfigError(
            "No model is configured. Name one with --model PROVIDER/NAME (model= in Python) or with "
            "llm_config.model_name, or judge saved replies with --replies FILE."
        )
    name = next(dataset.name for dataset in datasets if dataset.projects)
    replies = [evolve(reply, dataset=name) for reply in recorded_replies()]
    solver = SavedReplies(RECORDED_REPLIES, replies, datasets, config)
    solver.notes.append(
        f"No model was asked: these replies were recorded from {solver.model}, and were judged here for real. "
        "To go live, set OPENAI_API_KEY and run: mcpflow run --model openai/gpt-4o"
    )
    return solver


def _has_its_problem(survey: Survey, reply: SavedReply) -> bool:
    return reply.tool in survey.problems if reply.tool else len(survey.problems) == 1


def _provenance(replies: Sequence[SavedReply], source: Run | None) -> Provenance:
    if source:
        return evolve(source.provenance, replay_of=source.provenance.replay_of or source.provenance.run_id)
    origin = replies[0].origin or Origin()
    return Provenance(
        replay_of=origin.run_id,
        prompt_hash=origin.prompt_hash,
        settings=origin.settings,
        settings_sent=origin.settings_sent,
    )


def _renamed(reply: SavedReply, datasets: Sequence[Dataset]) -> SavedReply:
    """The line under this run's name for its dataset, which depends on the path: `suite` or `suite/easy`, or a link."""
    if reply.workflow is None or any(_is_for(reply, dataset) for dataset in datasets):
        return reply
    named = [project for dataset in datasets for project in dataset.projects if is_named(project, reply.workflow)]
    roots = {project: project.root.resolve() for project in named}
    homes = [one for one in named if reply.dataset in (one.root.parent.name, roots[one].name, roots[one].parent.name)]
    homes = homes or [one for one in named if reply.origin and reply.origin.dataset_hash == one.digest]
    return evolve(reply, dataset=homes[0].dataset) if len(homes) == 1 else reply


def _stray(reply: SavedReply, datasets: Sequence[Dataset]) -> str:
    advice = did_you_mean(reply.dataset, [dataset.name for dataset in datasets])
    return f"line {reply.line} is for the dataset {reply.dataset!r}. {advice}"


def _is_for(reply: SavedReply, dataset: Dataset) -> bool:
    """By the name of the dataset, or of the folder of one of its projects."""
    return reply.dataset == dataset.name or any(reply.dataset == project.root.name for project in dataset.projects)


def _possible_homes(reply: SavedReply, dataset: Dataset) -> list[Project]:
    return [
        project
        for project in dataset.projects
        if reply.dataset in (dataset.name, project.root.name)
        and (reply.workflow is None or is_named(project, reply.workflow))
    ]
