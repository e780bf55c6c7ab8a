"""Named sets of Atari games, as ROM ids."""

SUITES: dict[str, tuple[str, ...]] = {
    # Aitchison et al. 2023: the five games that best predict the median over all 57.
    "atari5": ("battle_zone", "double_dunk", "name_this_game", "phoenix", "qbert"),
    # The 26 games of the Atari 100k benchmark (Kaiser et al. 2020).
    "atari100k": (
        "alien", "amidar", "assault", "asterix", "bank_heist", "battle_zone", "boxing", "breakout",
        "chopper_command", "crazy_climber", "demon_attack", "freeway", "frostbite", "gopher",
        "hero", "jamesbond", "kangaroo", "krull", "kung_fu_master", "ms_pacman", "pong",
        "private_eye", "qbert", "road_runner", "seaquest", "up_n_down",
    ),
    "atari57": (
        "alien", "amidar", "assault", "asterix", "asteroids", "atlantis", "bank_heist",
        "battle_zone", "beam_rider", "berzerk", "bowling", "boxing", "breakout", "centipede",
        "chopper_command", "crazy_climber", "defender", "demon_attack", "double_dunk", "enduro",
        "fishing_derby", "freeway", "frostbite", "gopher", "gravitar", "hero", "ice_hockey",
        "jamesbond", "kangaroo", "krull", "kung_fu_master", "montezuma_revenge", "ms_pacman",
        "name_this_game", "phoenix", "pitfall", "pong", "private_eye", "qbert", "riverraid",
        "road_runner", "robotank", "seaquest", "skiing", "solaris", "space_invaders", "star_gunner",
        "surround", "tennis", "time_pilot", "tutankham", "up_n_down", "venture", "video_pinball",
        "wizard_of_wor", "yars_revenge", "zaxxon",
    ),
}  # fmt: skip
