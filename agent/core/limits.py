"""The engine's limits. docs/reference/limits.md says what happens past each."""

DEPTH = 16
TURNS = 50
CALLS_PER_TURN = 64
WORKFLOW_STEPS = 1_000
# How often a workflow may use `ctx` without getting on to its next step.
CALLS_BETWEEN_STEPS = 1_000
REQUEST_CHARS = 200_000
ARGUMENT_CHARS = 100_000
# Well under the 200 levels at which the JSON parser would refuse the stored event.
NESTING = 64
RESULT_CHARS = 256_000
# A step's result in the form that keeps its types, where bytes are Base64.
EXACT_CHARS = 4 * RESULT_CHARS
# What a generator may give before it is taken for endless.
YIELDED_ITEMS = 100_000
YIELDED_BYTES = 50_000_000
PREVIEW_CHARS = 100_000
FILE_BYTES = 5_000_000
# The images and PDFs in one request to a model. Older ones are named, and left out.
FILES_PER_TURN = 20
FILE_BYTES_PER_TURN = 15_000_000
TITLE_CHARS = 150
NOTE_CHARS = 2_000
# A reviewer's questions to the requester on one card, and the length of each question and reply.
QUERIES = 5
QUERY_CHARS = 1_000

# What the head keeps of a request or a result. The journal has the rest.
SUMMARY_CHARS = 500
# What a settled question keeps of its answer, for its card.
ANSWER_CHARS = 10_000

TOOL_SECONDS = 300
LATE_RESULT_SECONDS = 3_600
CALLBACK_SECONDS = 30
MODEL_SECONDS = 300
# The least time between two stored texts of one call's `ctx.progress`.
PROGRESS_SECONDS = 2
# For a permit: how long it can be claimed if it has no `valid_for`, how long the same claimant may repeat its claim,
# and the default time for its report.
CLAIM_SECONDS = 86_400
RECLAIM_SECONDS = 60
REPORT_SECONDS = 3_600

IDEMPOTENT_ATTEMPTS = 3
RETRIES = 5
# How often a model is asked in a row while its replies are empty or malformed.
MALFORMED_REPLIES = 3
# A provider that says when to try again is throttling rather than failing, so it gets more retries.
THROTTLED_RETRIES = 20
# The longest wait that a tool's server may ask for. After a longer one, the model is told instead.
THROTTLED_SECONDS = 3_600
