-- The steps just behind the first element's store. Start from any other event to look there.
WITH RECURSIVE behind(event, depth) AS (
    SELECT event, 0 FROM elements WHERE element = 0
    UNION
    SELECT source, depth + 1 FROM edges JOIN behind USING (event) WHERE depth < 6
)
SELECT depth, e.event, e.op, e.value_text, e.block, e.thread, e.line
FROM behind CROSS JOIN events e USING (event)
ORDER BY depth, e.event;
