"""Lines that tokenizers find hard, and the program that tells gimlet's ids for them."""

import json
import random
import subprocess
import unicodedata

PHRASES = [
    "The quick brown fox jumps over the lazy dog.",
    "I'll say it's John's, but they'd've said I'M RIGHT; we're 'tired', don't.",
    "translate English to German: A man in an orange hat stares at something.",
    "Zwei junge weiße Männer sind im Freien, in der Nähe vieler Büsche.",
    "Où est passée l’élève ? « Déjà vu », naïve façade, cœur…",
    "¿Cuántos años tiene el niño? São João, İstanbul'da ılık, Łódź, Přemysl",
    "Tiếng Việt có nhiều dấu: người, được, những",
    "Съешь же ещё этих мягких французских булок",
    "Ξεσκεπάζω την ψυχοφθόρα βδελυγμία",
    "مرحبا بالعالم ١٢٣ שָׁלוֹם עוֹלָם",
    "नमस्ते दुनिया, สวัสดีชาวโลก தமிழ்",
    "今天天气很好。日本語のテキスト、ｶﾀｶﾅ 안녕하세요 세계",
    "😀 👍🏽 👨\u200d👩\u200d👧 🇩🇪 ❤\ufe0f 🤖🎉",
    "3.14159 1,000,000 2024-01-31 $5 50% x² ½ Ⅷ ① 10km/h",
    "ﬁne ﬂow Ｆｕｌｌ width ™ ℃ µm 𝐁𝐨𝐥𝐝 soft\u00adhyphen zero\u200bwidth",
    "if (x->y[0] != 'a') { return -1; } // snake_case CamelCase a.b@c.org <b>&amp;</b>",
    "!!! ??? ... --- === ((([[[ ''' \"\"\" aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
    "<extra_id_0> <extra_id_17>, <extra_id_99> <extra_id_100> </s> <pad> <unk> <|endoftext|> <|endof",
]
GAPS = [" "] * 24 + ["", "", "  ", "   ", " " * 9, "\t", " \t ", "\u00a0", "\u3000", "\u2009 ", "\n", "\n\n", " \r\n"]


def varied_lines(count: int) -> list[str]:
    """Words of one or two phrases, between gaps of all kinds. One line in ten has its accents as separate marks."""
    chance = random.Random(0)
    lines = ["", " ", "   ", *PHRASES]
    while len(lines) < count:
        words = " ".join(chance.sample(PHRASES, chance.randint(1, 2))).split(" ")
        line = "".join(word + chance.choice(GAPS) for word in chance.choices(words, k=chance.randint(1, 20)))
        line = chance.choice(["", "", "", *GAPS[-13:]]) + (line.rstrip() if chance.random() < 0.7 else line)
        lines.append(unicodedata.normalize("NFD", line) if chance.random() < 0.1 else line)
    return lines[:count]


def recode(program: str, folder: str, questions: list[str] | list[list[int]]) -> tuple[dict[str, object], list[object]]:
    """The facts of the folder's vocabulary, then the ids of each text or the text of each list of ids."""
    asked = "".join(json.dumps(question) + "\n" for question in questions)
    done = subprocess.run([program, folder], input=asked, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    facts, *answers = map(json.loads, done.stdout.splitlines())
    return facts, answers
