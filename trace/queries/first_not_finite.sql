-- The first values that are NaN or infinite, with their operands.
SELECT e.element, e.event, e.op, e.value_text, e.thread, e.line,
       (SELECT group_concat(s.value_text, ', ') FROM edges JOIN tt_events s ON s.id = source
        WHERE edges.event = e.event) AS operands
FROM events e
WHERE e.value_text IN ('NaN', 'Inf', '-Inf')
ORDER BY e.event
LIMIT 5;
