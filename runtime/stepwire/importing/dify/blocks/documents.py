"""The blocks that read and search documents."""

from __future__ import annotations

from stepwire.graph.settings import inserting
from stepwire.importing.dify.fields import Fields
from stepwire.importing.dify.flow import selectors_in
from stepwire.importing.dify.site import Site
from stepwire.importing.dify.values import Value
from stepwire.values import as_text

PASSAGES = {"text": Value("", "string")}
"""The fields of what `search_files` finds, where that is left as it is."""
_AS_IN_DIFY = {
    "content": "{{ item.text }}",
    "title": "{{ item.path }}",
    "url": "",
    "metadata": {"document_name": "{{ item.path }}", "score": "{{ item.score }}", "position": "{{ index + 1 }}"},
}


def extractor(site: Site) -> None:
    site.data.ignore("is_array_file")
    files = site.value(site.data.selector("variable_selector"))
    if files.is_list:
        site.add("tool", tool="read_file", args={"path": "{{ item }}"}, for_each=inserting(files.code))
    else:
        site.add("tool", tool="read_file", args={"path": inserting(files.code)})
    site.gives(text=Value(site.id, "array[string]" if files.is_list else "string"))
    site.differs_everywhere("Documents are read by Stepwire, so their text may be laid out otherwise.")


def knowledge(site: Site) -> None:
    data, draft = site.data, site.draft
    data.ignore("retrieval_mode", "single_retrieval_config", "query_attachment_selector")
    datasets = frozenset(map(as_text, data.items("dataset_ids")))
    limit = Fields(data.get("multiple_retrieval_config")).number("top_k", 4)
    query = inserting(site.value(data.selector("query_variable_selector")).as_text())
    if datasets not in draft.datasets:
        draft.datasets[datasets] = f"knowledge_{len(draft.datasets) + 1}"
        draft.folders.append(folder := f"{draft.documents_folder}/{draft.datasets[datasets]}")
        site.lacks("documents", f"A Dify file holds no documents. Put those of its knowledge base in {folder}.")
    site.add("tool", tool="search_files", args={"query": query, "pattern": draft.datasets[datasets], "limit": limit})
    site.differs_everywhere("Passages are cut and ranked by Stepwire, with no reranking model and no lowest score.")
    if data.raw.get("metadata_filtering_mode") == "disabled":
        data.ignore("metadata_filtering_mode", "metadata_filtering_conditions", "metadata_model_config")
    result = (site.block.id, "result")
    contexts = (selectors_in(block.data.raw.get("context")) for block in draft.flow.of_type("llm"))
    if sum(selector == result for found in contexts for selector in found) == draft.flow.reads[result]:
        site.gives(result=Value(site.id, "array[object]", fields=PASSAGES))
    else:
        passages = site.helper("passages", "set", for_each=inserting(site.id), value=_AS_IN_DIFY)
        texts = dict.fromkeys(("content", "title", "url"), Value("", "string"))
        site.gives(result=Value(passages, "array[object]", fields=texts))
