"""Recipes and the pantry. Both map the name of an ingredient to whole grams."""


def scale_recipe(recipe: dict[str, int], serves: int, guests: int) -> dict[str, int]:
    """Return the recipe with each amount changed to amount * guests // serves.

    Raise ValueError if serves or guests is less than 1.
    """
    if serves < 1 or guests < 1:
        raise ValueError("Cook for at least one person.")
    return {name: amount * guests // serves for name, amount in recipe.items()}


def shopping_list(recipe: dict[str, int], pantry: dict[str, int]) -> dict[str, int]:
    """For each ingredient of the recipe, return its amount minus the pantry's, if that is above 0.

    An ingredient that is not in the pantry counts as 0 there. Names are matched exactly.
    """
    short = {name: amount - pantry.get(name, 0) for name, amount in recipe.items()}
    return {name: amount for name, amount in short.items() if amount > 0}


def find_allergens(ingredients: list[str], allergens: list[str]) -> list[str]:
    """Lower-case both lists, and return the names that are in both: sorted, each name once."""
    return sorted({name.lower() for name in ingredients} & {name.lower() for name in allergens})
