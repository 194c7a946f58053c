"""The stated limits. Input past one is refused at once; docs/limits.md gives the reasons."""

MAX_CLASSES = 500  # of a target
MAX_ARMS = 10  # of a treatment
MAX_LEVELS = 65_000  # level codes are 16 bits wide
MAX_REGRESSORS = 100  # of linear leaves
MAX_QUANTILES = 101  # every whole percentile
MAX_ROWS_IN_MEMORY = 2**31 - 1  # row numbers are 32 bits wide
MAX_ROWS = 10**15  # with `counts` applied: floats must count them exactly
MAX_SIZE = 1e60  # of the target and of regressors, whose fourth powers must stay finite
MAX_WEIGHT = 1e300  # of all the rows together
MAX_WEIGHT_RATIO = 1e100  # the lightest row's squared weight must not vanish
MAX_PAIR_COLUMNS = 60  # not a refusal: the pair search looks at this many columns
