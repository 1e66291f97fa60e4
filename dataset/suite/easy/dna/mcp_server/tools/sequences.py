"""DNA sequences, written with the capital letters A, C, G and T."""

COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}


def clean_sequence(text: str) -> str:
    """Upper-case text with str.upper, then keep only the letters A, C, G and T."""
    return "".join(letter for letter in text.upper() if letter in COMPLEMENT)


def reverse_complement(sequence: str) -> str:
    """Reverse the sequence, and replace each letter by its COMPLEMENT.

    Raise ValueError if a character is not exactly a key of COMPLEMENT. An empty sequence gives "".
    """
    if any(letter not in COMPLEMENT for letter in sequence):
        raise ValueError("This is not a DNA sequence.")
    return "".join(COMPLEMENT[letter] for letter in reversed(sequence))


def gc_percent(sequence: str) -> float:
    """Return the percentage of the characters that are a capital G or C, not rounded. An empty sequence gives 0."""
    if not sequence:
        return 0.0
    return 100 * (sequence.count("G") + sequence.count("C")) / len(sequence)


def split_codons(sequence: str) -> list[str]:
    """Cut the sequence into pieces of three characters, from the start. Leave out a shorter last piece."""
    return [sequence[start : start + 3] for start in range(0, len(sequence) - 2, 3)]


def find_motif(sequence: str, motif: str) -> list[int]:
    """Return every index, from 0 and in rising order, at which motif starts in sequence. Matches may overlap.

    Case matters. Raise ValueError if motif is empty.
    """
    if not motif:
        raise ValueError("The motif is empty.")
    return [start for start in range(len(sequence)) if sequence.startswith(motif, start)]


def count_mutations(first: str, second: str) -> int:
    """Count the positions at which two sequences differ. Case matters. Raise ValueError if their lengths differ."""
    if len(first) != len(second):
        raise ValueError("The sequences differ in length.")
    return sum(first[index] != second[index] for index in range(len(first)))
