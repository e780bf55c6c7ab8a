# @package _global_
# docs/performance.md has what the larger network and the Munchausen targets gain and cost.
network:
  convolutions: [[32, 8, 4], [32, 4, 2], [32, 3, 1]]
  hidden: [512]
agent:
  munchausen: ${not:${agent.double}} # The two do not combine.
schedule:
  total_steps: 3_000_000
