-- The format of a trace. Query the views at the end: their names and columns are stable. The
-- tables behind them (tt_*) may change with PRAGMA user_version.
--
-- Ids count from 0. A block or thread is numbered with x fastest. A `value` column holds a number,
-- or the text 'NaN', because SQLite would store a NaN as NULL and comparisons would then skip it.

PRAGMA application_id = 0x74696772; -- "tigr"
PRAGMA user_version = 3;

-- The command, the device, the toolkit, what was checked, and so on.
CREATE TABLE tt_notes (id INTEGER PRIMARY KEY, key TEXT, value TEXT);

CREATE TABLE tt_files (id INTEGER PRIMARY KEY, path TEXT);
CREATE TABLE tt_lines (file INTEGER, line INTEGER, text TEXT, PRIMARY KEY (file, line)) WITHOUT ROWID;

-- An instruction of a kernel, or a call in the host's code. With no line info, `file` is NULL.
CREATE TABLE tt_sites (
    id INTEGER PRIMARY KEY, file INTEGER, line INTEGER, col INTEGER, ptx_line INTEGER, op TEXT,
    in_library INTEGER, -- inlined here from a header of the toolkit
    frames TEXT,        -- of a host call: "offset path" for each frame, innermost first
    call_file INTEGER, call_line INTEGER -- where its function was inlined; the line is 0 if it wasn't
);
-- A site on each line of source that the traced kernel has code for.
CREATE TABLE tt_kernel_lines (id INTEGER PRIMARY KEY, site INTEGER);

CREATE TABLE tt_launches (
    id INTEGER PRIMARY KEY, launch INTEGER UNIQUE, kernel TEXT, status TEXT,
    grid_x INTEGER, grid_y INTEGER, grid_z INTEGER, block_x INTEGER, block_y INTEGER, block_z INTEGER,
    site INTEGER -- the call, for a launch that was traced or failed
);
CREATE TABLE tt_arguments (
    id INTEGER PRIMARY KEY, launch INTEGER, number INTEGER, name TEXT, is_pointer INTEGER, type TEXT,
    bits INTEGER, value
);

-- The lines of the host that pass and make each argument and extent of a launch.
CREATE TABLE tt_origins (
    id INTEGER PRIMARY KEY, launch INTEGER, part TEXT, number INTEGER, passed_site INTEGER, made_site INTEGER
);

-- A declared tensor, or with a rank of 0 an array that is named after its variable or argument.
CREATE TABLE tt_tensors (
    id INTEGER PRIMARY KEY, launch INTEGER, name TEXT, role TEXT, space TEXT, type TEXT,
    parts INTEGER, -- 2 for a float2
    rank INTEGER,
    extent_0 INTEGER, extent_1 INTEGER, extent_2 INTEGER, extent_3 INTEGER, -- -1 for TT_ANY
    stride_0 INTEGER, stride_1 INTEGER, stride_2 INTEGER, stride_3 INTEGER, -- in elements
    base INTEGER, allocation INTEGER, allocation_offset INTEGER,
    writer INTEGER,    -- the last earlier launch that could have written it
    copy_site INTEGER, -- a host call that wrote it
    shape TEXT
);
-- With --save-output: an output's elements, in row-major order, compressed with zstd.
-- A map has a byte for each value instead: 0 if it wasn't compared, 1 for a match, 2 for a mismatch.
-- Data that is too long for one of SQLite's blobs goes on in the next rows, whose `tensor` is NULL.
CREATE TABLE tt_outputs (id INTEGER PRIMARY KEY, tensor INTEGER, data BLOB, is_map INTEGER);

-- A traced value. Its slice is the events from `first_event` up to `end_event`.
CREATE TABLE tt_elements (
    id INTEGER PRIMARY KEY, launch INTEGER,
    tensor INTEGER, offset INTEGER, -- in bytes from the base; a failed assertion has no tensor
    bits INTEGER, real_bits INTEGER, -- in the trace, and after the program's own launch
    root INTEGER, first_event INTEGER, end_event INTEGER,
    gap TEXT, -- why the slice is incomplete
    reproduced TEXT, coords TEXT, part TEXT, value
);

-- One value that one thread made. An event's id is greater than those of its sources. A slice may
-- have millions, so what they share is in the next two tables. The view tt_events joins the three.
CREATE TABLE tt_event_rows (
    id INTEGER PRIMARY KEY, family INTEGER, number INTEGER, thread INTEGER,
    epoch INTEGER,            -- how many barriers its block had passed
    row INTEGER, col INTEGER, -- the last two coordinates of an access
    since_origin INTEGER      -- its id, less that of the load of an input that it is a copy of
);
CREATE TABLE tt_families (
    id INTEGER PRIMARY KEY, element INTEGER, kind TEXT, type TEXT, site INTEGER, launch INTEGER, block INTEGER,
    note TEXT, -- an argument's name, or why the slice ends here
    tensor INTEGER,
    offset INTEGER, row_bytes INTEGER, col_bytes INTEGER, -- an access is at offset + row * row_bytes + col * col_bytes
    outer_coords TEXT, -- those before the row, each with its comma
    part TEXT
);
CREATE TABLE tt_numbers (id INTEGER PRIMARY KEY, bits INTEGER, value, value_text TEXT);

CREATE TABLE tt_edge_rows (
    event INTEGER, position INTEGER, source INTEGER, role INTEGER, PRIMARY KEY (event, position)
) WITHOUT ROWID;
CREATE TABLE tt_roles (id INTEGER PRIMARY KEY, name TEXT);

-- The slice, read as a sum: event = before + a * b. All four are events.
CREATE TABLE tt_steps (element INTEGER, step INTEGER, event INTEGER, before INTEGER, a INTEGER, b INTEGER,
                       a_run TEXT, b_run TEXT, -- for several products at once, in place of a and b
    PRIMARY KEY (element, step)) WITHOUT ROWID;
-- Its terms: scale * a * b * c * d. Products with a constant zero are padding, and are left out.
CREATE TABLE tt_terms (element INTEGER, event INTEGER, scale, a INTEGER, b INTEGER, c INTEGER, d INTEGER);

-- The slice, read as a function of its inputs: its value without rounding, and its derivatives.
CREATE TABLE tt_exact (
    element INTEGER PRIMARY KEY, exact,
    unmodelled INTEGER -- an event that counts as a constant, since its operation can't be modelled
);
-- `event` is one load of the input. `value` is given only if its bits are used as another type.
CREATE TABLE tt_weights (event INTEGER PRIMARY KEY, weight, value);

CREATE TABLE tt_reference_weights (
    id INTEGER PRIMARY KEY, element INTEGER, tensor INTEGER, offset INTEGER, value, weight, wanted_weight,
    is_missing INTEGER, is_extra INTEGER, coords TEXT, part TEXT
);

-- What `diff` needs to assign blame: branches that shaped the slice, how each access computed
-- its index, and the box of each input that the block read between two barriers.
CREATE TABLE tt_decisions (id INTEGER PRIMARY KEY, event INTEGER, site INTEGER, kind TEXT, test TEXT);
-- A load also has a formula such as 'gathered by tokens[3] = 17' for each input that steered it.
CREATE TABLE tt_formulas (id INTEGER PRIMARY KEY, event INTEGER, text TEXT);
CREATE TABLE tt_tiles (
    id INTEGER PRIMARY KEY, launch INTEGER, tensor INTEGER, block INTEGER, epoch INTEGER,
    low_0 INTEGER, low_1 INTEGER, low_2 INTEGER, low_3 INTEGER,
    high_0 INTEGER, high_1 INTEGER, high_2 INTEGER, high_3 INTEGER
);

CREATE TABLE tt_labels (
    id INTEGER PRIMARY KEY, launch INTEGER, site INTEGER, block INTEGER, thread INTEGER, text TEXT,
    type TEXT, bits INTEGER, value
);
CREATE TABLE tt_assertions (
    id INTEGER PRIMARY KEY, launch INTEGER, site INTEGER, block INTEGER, thread INTEGER, text TEXT, count INTEGER
);
CREATE TABLE tt_stuck_warps (
    id INTEGER PRIMARY KEY, launch INTEGER, site INTEGER, block INTEGER, warp INTEGER, lanes INTEGER,
    state TEXT, waits_for TEXT
);

-- The likeliest cause comes first, and so does its line to fix.
CREATE TABLE tt_findings (
    id INTEGER PRIMARY KEY, launch INTEGER, element INTEGER, kind TEXT, message TEXT, detail TEXT, weight INTEGER,
    place_count INTEGER, site_0 INTEGER, role_0 TEXT, site_1 INTEGER, role_1 TEXT, site_2 INTEGER, role_2 TEXT,
    confidence TEXT, trial TEXT
);

-- A small launch, kept so that `diff` can run it again with changes. Each blob is a zstd frame.
-- A debug module is the same source built with no optimisation.
CREATE TABLE tt_modules (id INTEGER PRIMARY KEY, ptx BLOB);
CREATE TABLE tt_saved_launches (
    launch INTEGER PRIMARY KEY, symbol TEXT, module INTEGER, debug_module INTEGER, shared_bytes INTEGER, arguments BLOB,
    cluster_x INTEGER, cluster_y INTEGER, cluster_z INTEGER
);
-- What a saved launch's arguments and variables lead to, as it was before the launch.
CREATE TABLE tt_saved_memory (
    id INTEGER PRIMARY KEY, launch INTEGER, address INTEGER, variable TEXT, allocation INTEGER, offset INTEGER,
    writer INTEGER, data BLOB
);

-- With no line info, `line` is a line of the PTX.
CREATE VIEW tt_places AS
SELECT s.id AS site, coalesce(f.path, CASE WHEN s.ptx_line THEN 'PTX' END) AS file,
       CASE WHEN s.file IS NULL THEN nullif(s.ptx_line, 0) ELSE s.line END AS line, s.op, s.ptx_line
FROM tt_sites s LEFT JOIN tt_files f ON f.id = s.file;

-- A cast gives its column the affinity that a table's would have.
CREATE VIEW tt_events AS
SELECT e.id, f.kind, f.type, n.bits, f.site, f.launch, f.block, e.thread, e.epoch, f.tensor,
       CAST(f.offset + ifnull(e.row, 0) * f.row_bytes + ifnull(e.col, 0) * f.col_bytes AS INTEGER) AS offset,
       f.note, f.element, CAST(e.id - e.since_origin AS INTEGER) AS origin, n.value, n.value_text,
       CAST(f.outer_coords || ifnull(e.row || ',', '') || e.col AS TEXT) AS coords, f.part, e.row, e.col
FROM tt_event_rows e LEFT JOIN tt_families f ON f.id = e.family LEFT JOIN tt_numbers n ON n.id = e.number;

-- What a LEFT JOIN needs of an event. SQLite would make every row of a view that has joins, before
-- it gave one to a LEFT JOIN, so this has subqueries.
CREATE VIEW tt_lookup AS
SELECT e.id, e.id - e.since_origin AS origin, e.thread, e.row, e.col,
       (SELECT site FROM tt_families f WHERE f.id = e.family) AS site,
       (SELECT launch FROM tt_families f WHERE f.id = e.family) AS launch,
       (SELECT block FROM tt_families f WHERE f.id = e.family) AS block,
       (SELECT tensor FROM tt_families f WHERE f.id = e.family) AS tensor,
       (SELECT part FROM tt_families f WHERE f.id = e.family) AS part,
       (SELECT CAST(outer_coords || ifnull(e.row || ',', '') || e.col AS TEXT) FROM tt_families f WHERE f.id = e.family) AS coords,
       (SELECT value FROM tt_numbers n WHERE n.id = e.number) AS value
FROM tt_event_rows e;

CREATE VIEW tt_edges AS
SELECT event, position, source, (SELECT name FROM tt_roles r WHERE r.id = e.role) AS role FROM tt_edge_rows e;

CREATE VIEW tt_located AS
SELECT e.*, p.op, p.file, p.line, p.ptx_line,
       (e.block % l.grid_x) || ',' || (e.block / l.grid_x % l.grid_y) || ',' || (e.block / l.grid_x / l.grid_y) AS block_xyz,
       (e.thread % l.block_x) || ',' || (e.thread / l.block_x % l.block_y) || ',' || (e.thread / l.block_x / l.block_y) AS thread_xyz
FROM tt_events e LEFT JOIN tt_places p ON p.site = e.site LEFT JOIN tt_launches l ON l.launch = e.launch;

------------------------------------------------------------------------------------------------
-- The views

-- A traced element. `complete` is 0 if the slice has a marked end, which `gap` explains.
-- `reproduced` is 1 if the program's own launch gave the same bits, and NULL if it didn't finish.
-- `exact` is the slice's value without rounding. If `unmodelled` names an event, then `exact` and
-- the weights take that event for a constant.
CREATE VIEW elements AS
SELECT x.id AS element, t.name AS tensor, x.coords, x.value, x.launch,
       (e.block % l.grid_x) || ',' || (e.block / l.grid_x % l.grid_y) || ',' || (e.block / l.grid_x / l.grid_y) AS block,
       (e.thread % l.block_x) || ',' || (e.thread / l.block_x % l.block_y) || ',' || (e.thread / l.block_x / l.block_y) AS thread,
       x.gap IS NULL AS complete, CASE x.reproduced WHEN 'yes' THEN 1 WHEN 'no' THEN 0 END AS reproduced,
       x.part, x.bits, x.root AS event, p.file, p.line, x.gap, m.exact, m.unmodelled
FROM tt_elements x LEFT JOIN tt_tensors t ON t.id = x.tensor LEFT JOIN tt_lookup e ON e.id = x.root
LEFT JOIN tt_places p ON p.site = e.site LEFT JOIN tt_launches l ON l.launch = e.launch LEFT JOIN tt_exact m ON m.element = x.id;

-- An input element of a slice. `weight` is d(element)/d(input), summed over every load of it, of
-- which `event` is one. A packed input weighs the sum of what its unpacked fields weigh.
CREATE VIEW weights AS
SELECT e.element, t.name AS tensor, e.coords, e.row, e.col, coalesce(w.value, e.value) AS value, w.weight,
       e.part, w.event, e.launch
FROM tt_weights w JOIN tt_events e ON e.id = w.event LEFT JOIN tt_tensors t ON t.id = e.tensor;

-- With a reference that is a function: an input of the slice or of the function, and its weight in each.
CREATE VIEW reference_weights AS
SELECT w.element, t.name AS tensor, w.coords, w.value, w.weight, w.wanted_weight, w.is_missing, w.is_extra, w.part
FROM tt_reference_weights w JOIN tt_tensors t ON t.id = w.tensor;

-- A contributing load of one value. `origin` is the event of the global load behind a staged one.
CREATE VIEW loads AS
SELECT e.element, e.id AS event, t.space, t.name AS tensor, e.coords, e.row, e.col, e.value,
       e.block_xyz AS block, e.thread_xyz AS thread, e.file, e.line, nullif(e.origin, e.id) AS origin, e.part, e.launch
FROM tt_located e LEFT JOIN tt_tensors t ON t.id = e.tensor WHERE e.kind = 'load';

-- One accumulation. `a` and `b` name the input behind each factor, through any staging. A tensor
-- core's instruction is one step: `a` and `b` are then ranges, and `terms` has each product.
CREATE VIEW partial_sums AS
SELECT s.element, s.step, s.event,
       coalesce(s.a_run, at.name || '[' || ao.coords || ']' || coalesce('.' || ao.part, '')) AS a, a.value AS a_value,
       coalesce(s.b_run, bt.name || '[' || bo.coords || ']' || coalesce('.' || bo.part, '')) AS b, b.value AS b_value,
       p.value AS sum_before, e.value AS sum_after, w.file, w.line
FROM tt_steps s LEFT JOIN tt_lookup e ON e.id = s.event LEFT JOIN tt_places w ON w.site = e.site
LEFT JOIN tt_lookup p ON p.id = s.before
LEFT JOIN tt_lookup a ON a.id = s.a LEFT JOIN tt_lookup ao ON ao.id = a.origin LEFT JOIN tt_tensors at ON at.id = ao.tensor
LEFT JOIN tt_lookup b ON b.id = s.b LEFT JOIN tt_lookup bo ON bo.id = b.origin LEFT JOIN tt_tensors bt ON bt.id = bo.tensor
ORDER BY s.element, s.step;

-- One product of the sum. It has no column that depends on the order or the data, so that
-- `terms EXCEPT terms` compares two kernels. Factors go in the order of their declarations.
CREATE VIEW terms AS
SELECT m.element, at.name AS a_tensor, ao.row AS a_row, ao.col AS a_col,
       bt.name AS b_tensor, bo.row AS b_row, bo.col AS b_col, ao.coords AS a_coords, bo.coords AS b_coords
FROM tt_terms m
LEFT JOIN tt_lookup a ON a.id = m.a LEFT JOIN tt_lookup ao ON ao.id = a.origin LEFT JOIN tt_tensors at ON at.id = ao.tensor
LEFT JOIN tt_lookup b ON b.id = m.b LEFT JOIN tt_lookup bo ON bo.id = b.origin LEFT JOIN tt_tensors bt ON bt.id = bo.tensor
WHERE m.a IS NOT NULL;

-- Any step of a slice. `op` is its PTX instruction, or its kind where it is not an instruction.
CREATE VIEW events AS
SELECT element, id AS event,
       CASE WHEN kind IN ('constant', 'unwritten', 'end', 'assertion') THEN kind ELSE op END AS op,
       value, value_text, CASE WHEN type <> '' THEN bits END AS bits, block_xyz AS block, thread_xyz AS thread, file, line,
       kind, type, note, launch, epoch AS barriers, ptx_line
FROM tt_located;

-- `event` used `source`. `position` orders an instruction's operands.
CREATE VIEW edges AS SELECT event, source, role, position FROM tt_edges;

-- A finding's places. `rank` and `place` count from 1.
CREATE VIEW finding_places AS
SELECT n.rank, n.place, n.role, p.file, p.line
FROM (SELECT id + 1 AS rank, 1 AS place, role_0 AS role, site_0 AS site FROM tt_findings WHERE place_count > 0
      UNION ALL SELECT id + 1, 2, role_1, site_1 FROM tt_findings WHERE place_count > 1
      UNION ALL SELECT id + 1, 3, role_2, site_2 FROM tt_findings WHERE place_count > 2) n
LEFT JOIN tt_places p ON p.site = n.site ORDER BY n.rank, n.place;

-- A finding, at its first place. `element` is NULL for one about a whole block or launch.
-- `confidence` says how sure it is that this is the line to fix: 'proved', 'likely' or 'guess'.
CREATE VIEW findings AS
SELECT f.element, f.id + 1 AS rank, f.kind, f.message, p.file, p.line, f.detail, f.launch, f.confidence, f.trial
FROM tt_findings f LEFT JOIN tt_places p ON p.site = f.site_0 AND f.place_count > 0;

-- A launch by the program. `file` and `line` are given for one that was traced or failed.
CREATE VIEW launches AS
SELECT launch, kernel, grid_x || ',' || grid_y || ',' || grid_z AS grid,
       block_x || ',' || block_y || ',' || block_z AS block, status, p.file, p.line
FROM tt_launches l LEFT JOIN tt_places p ON p.site = l.site;

-- One of the first failures of a TT_ASSERT. `failures` counts all of them in the launch.
CREATE VIEW assertions AS
SELECT r.launch, r.text AS message, r.count AS failures,
       (r.block % l.grid_x) || ',' || (r.block / l.grid_x % l.grid_y) || ',' || (r.block / l.grid_x / l.grid_y) AS block,
       (r.thread % l.block_x) || ',' || (r.thread / l.block_x % l.block_y) || ',' || (r.thread / l.block_x / l.block_y) AS thread,
       p.file, p.line
FROM tt_assertions r LEFT JOIN tt_launches l ON l.launch = r.launch LEFT JOIN tt_places p ON p.site = r.site;

-- A TT_VALUE, in the order logged.
CREATE VIEW labelled_values AS
SELECT r.launch, r.text AS label, r.value,
       (r.block % l.grid_x) || ',' || (r.block / l.grid_x % l.grid_y) || ',' || (r.block / l.grid_x / l.grid_y) AS block,
       (r.thread % l.block_x) || ',' || (r.thread / l.block_x % l.block_y) || ',' || (r.thread / l.block_x / l.block_y) AS thread,
       p.file, p.line
FROM tt_labels r LEFT JOIN tt_launches l ON l.launch = r.launch LEFT JOIN tt_places p ON p.site = r.site;

-- Where some lanes of a warp were when a launch was stopped. `lanes` is a mask.
CREATE VIEW stuck_warps AS
SELECT r.launch,
       (r.block % l.grid_x) || ',' || (r.block / l.grid_x % l.grid_y) || ',' || (r.block / l.grid_x / l.grid_y) AS block,
       r.warp, printf('%08x', r.lanes) AS lanes, r.state, r.waits_for, p.file, p.line
FROM tt_stuck_warps r LEFT JOIN tt_launches l ON l.launch = r.launch LEFT JOIN tt_places p ON p.site = r.site;

CREATE VIEW source_lines AS SELECT f.path AS file, l.line, l.text FROM tt_lines l JOIN tt_files f ON f.id = l.file;
CREATE VIEW tensors AS SELECT launch, name AS tensor, role, space, type, parts, shape FROM tt_tensors;
CREATE VIEW arguments AS SELECT launch, number, name, type, value FROM tt_arguments;
-- How an access computed its index, once for each access in the source.
CREATE VIEW index_formulas AS
SELECT e.element, f.event, t.name AS tensor, f.text AS formula, e.file, e.line
FROM tt_formulas f JOIN tt_located e ON e.id = f.event LEFT JOIN tt_tensors t ON t.id = e.tensor
WHERE f.text NOT GLOB 'gathered by *';

-- An input that steered a load, as a token picks a row of embeddings. It is no part of the slice.
CREATE VIEW gathers AS
WITH halves AS (
    SELECT event, substr(text, 13, instr(text, ' = ') - 13) AS name, substr(text, instr(text, ' = ') + 3) AS value
    FROM tt_formulas WHERE text GLOB 'gathered by *'
), brackets AS (
    SELECT *, length(rtrim(name, '-0123456789,].xyzw')) AS opening, length(rtrim(name, '0123456789.xyzw')) AS closing
    FROM halves
)
SELECT e.element, g.event, t.name AS tensor, e.coords, e.part,
       substr(g.name, 1, g.opening - 1) AS index_tensor,
       substr(g.name, g.opening + 1, g.closing - g.opening - 1) AS index_coords,
       nullif(substr(g.name, g.closing + 2), '') AS index_part,
       CASE WHEN g.value GLOB '*[0-9]' THEN CAST(g.value AS NUMERIC) ELSE g.value END AS index_value, e.file, e.line
FROM brackets g JOIN tt_located e ON e.id = g.event LEFT JOIN tt_tensors t ON t.id = e.tensor;
-- The command, backend, device, toolkit and so on.
CREATE VIEW info AS SELECT key, value FROM tt_notes;
