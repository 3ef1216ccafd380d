harness:
  command: python3 -I -S {arm}/agent.py {config} {bundle} {prompt_file} {out}
  config: config.toml
  transcript: "{out}/trajectory.json"
  bundle: prompts
tunables:
  agent.max_turns: {type: int, min: 1}
  agent.observation_bytes: {type: int, min: 256}
  agent.max_tool_output: {type: int, min: 256}
patches:
  allow: [agent.py]
bounds: {iterations: 25, cost: $1.00, wall_clock: 1m}
min_languages: 3
