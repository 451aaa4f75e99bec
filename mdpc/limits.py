"""The stated limits. Each is above what real models need; past it, input is refused quickly."""

FILE_BYTES = 256_000_000
NESTING = 100  # brackets, blocks and operators inside one another
CONSTANT_ELEMENTS = 5_000_000  # in one constant, counting nested elements
COMPUTED_ELEMENTS = 10_000  # in one array that depends on the state, and in the state itself
EXPANDED_NODES = 200_000  # expression nodes once every `def` is written out
TABLE_LINES = 6_000_000
TOKENS = 800_000  # words and signs, not counting plain table lines and arrays of numbers
DIMENSIONS = 20  # arrays and maps inside one another
FOLDING_WORK = 25_000_000  # operations to work out all the constants of a file
ERRORS = 50  # reported in one run
ACTIONS = 1_000_000
HORIZON = 10_000_000
AMOUNTS = 250  # names, each of which has code of its own
OBSERVED = 2_000  # values after `observe` or `features`, each of which is compiled on its own

REAL_DRAWS = 10  # on one path of a model that is solved; each takes three times as long
OUTCOMES = 5_000_000  # of one draw, and of one action in one state
LOOP_ROUNDS = 10_000_000  # of one `while`
STEP_WORK = 200_000_000  # loop rounds and outcomes followed, for one action in one state
START_CANDIDATES = 200_000_000  # valuations that are tried against `start when`
EXPLAINED_STATES = 10_000  # in one call of `explain`
EXPLAINED_OUTCOMES = 1_000_000
EPISODES = 100_000_000  # in one call of `simulate`
TRAJECTORY_NUMBERS = 70_000_000  # kept by it: about 7 a step
SCORED_STATES = 2_000_000  # past this, a learner is scored only if `max_states` allows more
SCORED_PAIRS = 50_000_000  # of a factored model, at all steps
COMPARED_SETTINGS = 1_000
RESAMPLES = 1_000_000
SWEEP_POINTS = 1_000_000
SAMPLED_NUMBERS = 10_000_000  # samples times the numbers in the uncertain constants
SQUARED_AMOUNT = 1e100  # where sums of squares are taken
IMPORTED_ENTRIES = 10_000_000  # probabilities that a file in Cassandra's format sets
FILTER_VALUES = 1_000_000  # states times variables, where a PRISM filter's states are listed
UNROLLED_ENTRIES = 100_000_000  # transitions of an export that has a state for each step
LOG_BYTES = 2_000_000_000  # an offset into it fits in 31 bits
TABLE_CELLS = 15_000_000  # of a table that sets a constant
ARRAY_BYTES = 8_000_000_000  # in another program's file of arrays, once unpacked
RULE_STATES = 200_000  # for which a rule is sought, counted at each step of a horizon
RULE_CHOICES = 50_000_000  # those states times the actions that a rule may name
RULE_BRANCHES = 10_000
OCCUPANCY_CELLS = 50_000_000  # steps times values of `--by`
OCCUPANCY_GROUPS = 10_000  # values in the long run, and whole states that are listed
DIAGRAM_ARROWS = 300  # outcomes in one diagram
VIEW_SHAPES = 100_000  # in the picture of one state, with cells, points and rounds of loops
ANIMATED_STEPS = 1_000
TRACED_SWEEPS = 10_000  # that `--trace` keeps, the last being the final one
TRACED_VALUES = 50_000_000  # in all of those sweeps

# The budget for refining the grids of a real model. A grid that the spec gives may be larger.
GRID_STATES = 250_000
GRID_ACTIONS = 5_000
GRID_VALUES = 10_000_000  # states times the steps of a horizon
GRID_ENTRIES = 25_000_000  # of the matrices
GRID_OUTCOMES = 80_000_000  # of all states and actions, with each corner of a cell, unmerged

SUM_TOLERANCE = 1e-9  # how far probabilities may be from [0, 1], and their sum from 1
NEGLIGIBLE_TAIL = 1e-16  # where an endless distribution or loop is cut
END_TOLERANCE = 2.0**-48  # how far rounding may take a real past its domain, relative to the ends
CANCELLATION = 2.0**-51  # a sum this small beside the magnitudes of its terms is 0 on paper
CONSTRAINTS = 20  # the linear program that prices them is solved in exact fractions
