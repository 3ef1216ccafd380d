id: better-prompt
description: Small filters in shell, awk and Python, each with a bug or two.
split: {gate: [awk-largest, py-slug]}
optimizer:
  # Scripted. A real one is `command: python3 optimizer.py`, or `model: NAME`.
  answers:
    - rationale: Tell the agent the answer.
      files:
        hints.md: In sh-minutes, divide by 60 and pad the seconds.
    - rationale: The agent stops after one edit, and never sees the second failure.
      files:
        checking.md: Run the checks again after every edit, and go on until they pass.
# Checking again takes more calls. This is the price that we would pay, said before anything runs.
allow_cost: {cost_per_run: 3.5, tokens_per_success: 2, model_calls_per_run: 2}
