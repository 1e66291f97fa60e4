INSERT INTO books VALUES
    (1, 'Frankenstein', 'Mary Shelley', 2),
    (2, 'Germinal', 'Émile Zola', 1),
    (3, 'The Time Machine', 'H. G. Wells', 3),
    (4, 'The Invisible Man', 'H. G. Wells', 1),
    (5, 'Einbahnstraße', 'Walter Benjamin', 1);

INSERT INTO loans VALUES
    (1, 3, 'm1', '2025-01-02', '2025-01-23', '2025-01-20'),
    (2, 3, 'm1', '2025-01-21', '2025-02-11', '2025-02-01'),
    (3, 1, 'm2', '2025-01-10', '2025-01-31', '2025-02-03'),
    (4, 2, 'm2', '2025-02-17', '2025-03-10', NULL),
    (5, 1, 'm3', '2025-02-07', '2025-02-28', NULL),
    (6, 3, 'm1', '2025-02-17', '2025-03-10', NULL);
