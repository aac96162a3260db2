"""Feeds vLLM's detokenizer as its engine would, and keeps the text of each step. Runs beside vLLM."""

import itertools
import json
import pickle
import sys
from pathlib import Path
from types import SimpleNamespace


def main(model, texts_file, output):
    from vllm.plugins import load_general_plugins

    load_general_plugins()
    from vllm.sampling_params import SamplingParams
    from vllm.tokenizers import get_tokenizer
    from vllm.tokenizers.hf import maybe_make_thread_pool
    from vllm.v1.engine.detokenizer import IncrementalDetokenizer

    tokenizer = pickle.loads(pickle.dumps(maybe_make_thread_pool(get_tokenizer(model), 2)))
    texts = json.loads(Path(texts_file).read_text())
    streams, modules = [], set()
    choices = itertools.product(itertools.pairwise(texts), (True, False), (True, False), ([], ["e ", "\n\n"]))
    for (prompt, reply), skips, spaces, stop in choices:
        request = SimpleNamespace(
            request_id="0",
            prompt_token_ids=tokenizer.encode(prompt + "."),
            sampling_params=SamplingParams(
                skip_special_tokens=skips, spaces_between_special_tokens=spaces, stop=stop
            ),
        )
        detokenizer = IncrementalDetokenizer.from_new_request(tokenizer, request)
        modules.add(type(detokenizer).__module__.partition(".")[0])
        steps = []
        for id in tokenizer.encode(reply + 2 * tokenizer.eos_token, add_special_tokens=False):
            stopped_by = detokenizer.update([id], False)
            steps.append([id, stopped_by, detokenizer.get_next_output_text(bool(stopped_by), True)])
            if stopped_by:
                break
        streams.append(steps)
    Path(output).write_text(json.dumps({"streams": streams, "modules": sorted(modules)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
