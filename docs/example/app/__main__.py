"""`python -m app QUESTION`."""

import asyncio
import os
import sys

from app.system import open_assistant


async def main(question: str) -> None:
    async with open_assistant(os.environ) as assistant:
        async for piece in assistant.answer(question):
            print(piece, end="", flush=True)
    print()


if __name__ == "__main__":
    asyncio.run(main(" ".join(sys.argv[1:])))
