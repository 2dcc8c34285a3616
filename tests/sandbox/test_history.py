from signoff.sandbox import Sandbox, keeping_history

MANIFEST = {"display_information": {"name": "Helper"}}


def workspace(url, *people):
    slack = Sandbox(MANIFEST)
    slack.url = url
    slack.add_channel("CALL", "general")
    for person in people:
        slack.add_person(person, person)
    return slack


def post(slack, channel, text, user="UANA", **more):
    return slack.post(channel, user, text=text, blocks=[], options={}, **more)


def test_messages_come_back_as_they_were_last_seen_with_links_to_the_new_port():
    before = workspace("http://127.0.0.1:1/", "UANA", "UBEN")
    with keeping_history(before, "messages.db"):
        parent = before.edit(post(before, "CALL", "draft"), text="see http://127.0.0.1:1/archives/CALL")
        post(before, "CALL", "reply", thread_ts=parent.ts, files=(before.add_file("a.bin", b"\0\xff"),))
        post(before, before.dm_between("UANA", "UBEN"), "psst")
        post(before, "CALL", "ephemeral", only_for="UBEN")
        before.delete(post(before, "CALL", "regretted"))
    after = workspace("http://127.0.0.1:2/", "UANA", "UBEN")
    with keeping_history(after, "messages.db"):
        assert [m.text for m in after.messages()] == ["see http://127.0.0.1:2/archives/CALL", "reply", "psst"]
    [reply] = after.messages("CALL", parent.ts)
    assert after.files[reply.files[0].id].content == b"\0\xff"
    assert after.ephemerals("UBEN") == []


def test_messages_of_people_who_are_away_wait_for_their_return():
    for people, texts in ((["UANA", "UBEN"], []), (["UANA"], []), (["UANA", "UBEN"], ["from Ben"])):
        slack = workspace("http://127.0.0.1:1/", *people)
        with keeping_history(slack, "messages.db"):
            assert [m.text for m in slack.messages()] == texts
            if "UBEN" in people:
                post(slack, "CALL", "from Ben", "UBEN")
