"""What is particular to each provider of models: its errors, in its own codes and words, and how it takes a PDF.

Each pattern is a code or a phrase from the provider's reference, its source or a public report of its answer. None is
a word that could stand in another error. A gateway passes on the errors of whoever is behind it, so failures.py tries
every provider's rows, whatever the address.
"""

import re
from dataclasses import dataclass
from typing import Literal

from ..core.errors import Stuck, Transient
from .remedies import FilesRefused as OnlyText
from .remedies import Final, FormRefused, ImagesRefused, Malformed, PdfsRefused, TooLong, TooManyFiles


@dataclass(frozen=True)
class Provider:
    """One provider, or one kind of server.

    Attributes:
        errors: For each meaning, the patterns that an error's codes and message, in lower case, may match.
        host: A pattern for the host of its address, where a request to it differs.
        pdf: The kind of part in which its Chat Completions takes a PDF. None if it takes none.
    """

    errors: dict[type[Exception], list[str]]
    host: str = ""
    pdf: Literal["file", "image_url"] | None = "file"


OPENAI = Provider(
    {
        Stuck: [r"insufficient_quota|credit_balance_exhausted|billing_not_active|_(spend|usage)_limit_exceeded"],
        Final: [r"\b(content_policy_violation|invalid_prompt)\b"],
        TooLong: [
            r"\bcontext_length_exceeded\b|maximum context length is|input exceeds the context window",
            r"input tokens exceed the configured limit|reduce the length of the (messages|input)",
            r"\bstring_above_max_length\b.* (messages|input)\b",
            # One request that is larger than a whole minute's allowance. Groq says the same.
            r"request too large for",
        ],
        Transient: [r"\b(rate_limit_exceeded|slow_down|server_is_overloaded)\b"],
        ImagesRefused: [
            r"\b(invalid_image(_format|_url)?|image_parse_error|image_too_large|invalid_base64_image)\b",
            r"image_url is only supported by certain models|does not support image|does not represent a valid image",
        ],
        PdfsRefused: [r"\b(unsupported_file|invalid_file)\b|file you uploaded is badly formatted"],
        FormRefused: [
            r"\binvalid_encrypted_content\b|of type 'reasoning' was provided without|item with id '[^']*' not found",
            r"without its required 'reasoning' item|invalid '(messages|input)\[\d+\]\.(tool_call|call_id|id\b)",
            r"(unknown|missing required) parameter: '(messages|input)\[\d+\]",
        ],
    }
)
AZURE = Provider({Final: [r"\b(content_filter|responsibleaipolicyviolation)\b"]})
ANTHROPIC = Provider(
    {
        TooLong: [r"prompt is too long|exceed context limit|\brequest_too_large\b"],
        Transient: [r"\b(overloaded_error|rate_limit_error)\b"],
        ImagesRefused: [r"image exceeds \d+ mb maximum|could not process image|image dimensions exceed"],
        PdfsRefused: [r"the pdf specified (was not valid|is password protected)|maximum of \d+ pdf pages"],
        TooManyFiles: [r"too much media"],
        FormRefused: [r"tool_use\.id: string should match|invalid `signature` in|content blocks must be non-empty"],
    },
    host=r"api\.anthropic\.com",
    # Anthropic's OpenAI-compatible layer silently ignores a PDF.
    pdf=None,
)
BEDROCK = Provider(
    {
        TooLong: [r"input is too long for requested model"],
        Transient: [r"\bthrottlingexception\b|too many tokens, please wait"],
        TooManyFiles: [r"too many images and documents"],
    }
)
GEMINI = Provider(
    {
        # Every 429 speaks of billing, also one that passes in seconds. A quota of 0 does not pass.
        Stuck: [r"quota exceeded for metric.*limit: 0\b"],
        TooLong: [r"input token count .{0,20}exceeds the maximum"],
        Malformed: [r"\bmalformed_function_call\b"],
        ImagesRefused: [r"unable to process input image"],
        PdfsRefused: [r"invalid content part type: file|the document has no pages"],
        FormRefused: [r"missing a thought_signature|corrupted thought signature"],
    },
    host=r"generativelanguage\.googleapis\.com",
    pdf="image_url",
)
DEEPSEEK = Provider(
    {
        OnlyText: [r"unknown variant `(image_url|file)`, expected `text`"],
        FormRefused: [r"`reasoning_content` .{0,30}must be passed back|missing `reasoning_content`"],
    }
)
GROQ = Provider(
    {
        Malformed: [r"\b(tool_use_failed|output_parse_failed)\b"],
        OnlyText: [r"messages\[\d+\]\.content must be a string"],
        FormRefused: [r"'messages\.\d+'.{0,120}property '\w+' is unsupported"],
    }
)
CEREBRAS = Provider({FormRefused: [r"property 'messages\.\d+\.[\w.]+' is unsupported"]})
MISTRAL = Provider(
    {FormRefused: [r"unexpected role '\w+' after role|expected last role user or tool|tool call id was .* but must be"]}
)
OPENROUTER = Provider(
    {Final: [r"your input was flagged"], ImagesRefused: [r"no endpoints found that support image input"]}
)
VLLM = Provider(
    {
        TooLong: [r"longer than the maximum model length|model's context length is only"],
        OnlyText: [r"is not a multi-?modal model"],
        PdfsRefused: [r"unknown part type: file"],
        TooManyFiles: [r"at most \d+ image\(s\) may be provided"],
    }
)
# Also LM Studio and Ollama, and the chat templates that all of these run.
LLAMA_CPP = Provider(
    {
        TooLong: [
            r"\bexceed_context_size_error\b|exceeds the available context size|context size has been exceeded",
            r"greater than the context length|when context (the )?overflows",
        ],
        Malformed: [r"failed to parse tool call|error parsing tool call"],
        ImagesRefused: [r"image input is not supported"],
        PdfsRefused: [r"unsupported content\[\]\.type"],
        FormRefused: [r"roles must alternate"],
    }
)
# xAI, Moonshot, Alibaba, Zhipu and Poolside.
OTHERS = Provider(
    {
        TooLong: [
            r"maximum prompt length is|exceeded model token limit|range of input length should be",
            r"tokens in request more than max tokens allowed|exceeds the maximum allowed input length",
        ]
    }
)
# Where an error fits the rows of two, the earlier counts.
PROVIDERS = (
    OPENAI,
    AZURE,
    ANTHROPIC,
    BEDROCK,
    GEMINI,
    DEEPSEEK,
    GROQ,
    CEREBRAS,
    MISTRAL,
    OPENROUTER,
    VLLM,
    LLAMA_CPP,
    OTHERS,
)

# Models whose chat template opens `<think>` itself. A server that does not parse it sends only the closing tag.
OPENS_THOUGHTS = re.compile(r"deepseek.?r1|qwq|qwen3.*thinking", re.IGNORECASE)


def at(host: str) -> Provider:
    """The provider at this host. One that is not known is taken to work as OpenAI does."""
    return next((provider for provider in PROVIDERS if provider.host and re.fullmatch(provider.host, host)), OPENAI)
