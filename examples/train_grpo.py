"""A few steps of GRPO on the example's five tools, with a small model on the CPU.

It shows the wiring, and is far too short to teach the model anything. Run it with `nox -s grpo`.
"""

import argparse
import tempfile

from datasets import Dataset
from trl import GRPOConfig, GRPOTrainer

import mcpflow


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--dataset", default="example")
    parser.add_argument("--steps", type=int, default=3)
    options = parser.parse_args()

    # The shortest prompt, which a small model can follow and a CPU can bear.
    with mcpflow.Reward(options.dataset, prompt="signature") as reward, tempfile.TemporaryDirectory() as folder:
        settings = GRPOConfig(
            output_dir=folder,
            max_steps=options.steps,
            per_device_train_batch_size=4,
            num_generations=4,
            max_completion_length=96,
            learning_rate=1e-5,
            logging_steps=1,
            save_strategy="no",
            report_to="none",
            use_cpu=True,
            bf16=False,
        )
        rows = Dataset.from_list(reward.rows())
        trainer = GRPOTrainer(model=options.model, reward_funcs=reward, args=settings, train_dataset=rows)
        trainer.train()
    for entry in trainer.state.log_history:
        if "reward" in entry:
            print(f"step {entry['step']}: mean reward {entry['reward']:.3f}, gradient norm {entry['grad_norm']:.3f}")


if __name__ == "__main__":
    main()
