"""Makes sure that every snippet in the docs is compiled. usage: snippets.py SOURCE-ROOT PAGE... > SNIPPETS.cu

A snippet is either a passage of a file that the tests build or run, or C++ statements. Those are printed, each
in a function within its page's namespace of context.hpp. So are the calls in the tables of switching.md.
The README and the tutorial are stricter, since their code must also run: each may only quote its own example.
"""

import re
import sys
from pathlib import Path


def bare(text):
    return "".join(f"\n{line.strip()}" for line in text.splitlines() if line.strip()) + "\n"


root = Path(sys.argv[1])
files = [*root.glob("docs/examples/**/*"), *root.glob("test/c/*")]
built = [bare(file.read_text()) for file in files if file.is_file()]
quickstart = (root / "docs/examples/quickstart.cu").read_text()
examples = {"README": "quickstart.cu", "tutorial": "tutorial.cu"}

print('#include "context.hpp"')
for page in map(Path, sys.argv[2:]):
    text = page.read_text()
    example = examples.get(page.stem)
    quotable = [bare((root / "docs/examples" / example).read_text())] if example else built
    if page.stem == "README" and f"```cpp\n{quickstart}```" not in text:
        sys.exit(f"{page}: its program differs from docs/examples/{example}")
    for block in re.finditer(r"^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        language, code = block.groups()
        line = text.count("\n", 0, block.start(2)) + 1
        if language in ("sh", "text", "ini") or any(bare(code) in file for file in quotable):
            continue
        if example:
            sys.exit(f"{page}:{line}: this snippet is not a passage of docs/examples/{example}")
        if language != "cpp":
            sys.exit(f"{page}:{line}: this snippet is in no file that the tests build")
        print(f"namespace {page.stem.lower()}Page {{ void at{line}() {{ do {{")
        print(f'#line {line} "{page}"\n{code}}} while (again); }} }}')
    for line, row in enumerate(text.splitlines() if page.stem == "switching" else [], 1):
        for index, call in enumerate(re.findall(r"`([^`]*[(.<][^`]*)`", "".join(row.split("|")[2:]))):
            if not call.startswith("gpuctx "):
                print(
                    f'#line {line} "{page}"\nnamespace switchingPage {{ void at{line}_{index}() {{ (void)({call}); }} }}'
                )
