-- For each value read from shared memory: who loaded it from where, and who read it.
SELECT s.element, g.tensor || '[' || g.coords || ']' AS input, g.thread AS loaded_by,
       g.line AS loaded_at, s.tensor || '[' || s.coords || ']' AS slot, s.thread AS read_by,
       s.line AS read_at, s.value
FROM loads s JOIN loads g ON g.event = s.origin
WHERE s.space = 'shared';
