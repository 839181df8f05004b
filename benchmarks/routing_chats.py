"""Chats for benchmarks/routing.py. A model wrote and labelled them.

Each desk has cases, and for each case an exchange, follow-ups to it, and messages that raise it afresh. `other` are
messages that fit no case. The routing was tuned on TUNED alone; UNSEEN was written first, and run only afterwards.
"""

from typing import NamedTuple


class Subject(NamedTuple):
    means: str | list[str]
    exchange: tuple[str, str]
    follow_ups: list[str]
    fresh: list[str]


class Desk(NamedTuple):
    subjects: dict[str, Subject]
    other: list[str]


SHOP = Desk(
    {
        "billing": Subject(
            "Invoices, payments and refunds",
            ("Is invoice 7 paid?", "Yes, invoice 7 was paid on 3 May. You have two more invoices, 8 and 9."),
            ["and the second one?", "What about 9?", "Can you send me a copy?", "when is that due", "Are you sure?"],
            ["I was charged twice this month", "I want my money back", "Can I pay by bank transfer?"],
        ),
        "technical": Subject(
            "Faults, error messages and setting up a device",
            ("My router shows an error and won't start", "Try two things: unplug it for a minute, or reset it."),
            [
                "That didn't work",
                "how do I do the second?",
                "Still the same",
                "ok done, now what?",
                "It's blinking red",
            ],
            ["The app crashes when I open it", "How do I install the printer?", "my wifi keeps dropping"],
        ),
        "delivery": Subject(
            "Shipping, tracking and the delivery address",
            ("Where is my parcel?", "It left our depot today, and should arrive on Friday."),
            ["Can it come sooner?", "What time?", "I won't be home then", "and the other order?", "why so late"],
            ["Please send it to 5 Elm Street instead", "Do you ship to Norway?", "The courier never showed up"],
        ),
    },
    ["Who won the 1998 World Cup?", "Write me a poem about autumn", "Are you hiring?", "What's the capital of Peru?"],
)
OFFICE = Desk(
    {
        "leave": Subject(
            ["How many holiday days do I have left?", "I am sick today", "Parental leave"],
            ("I'd like to take a week of vacation in June", "Which week? You have 12 days left."),
            ["The third", "from the 14th", "Make it two weeks", "Who has to approve it?", "And in July?"],
            [
                "I have the flu and can't come in",
                "Can I carry over unused time off?",
                "We're expecting a baby in March",
            ],
        ),
        "pay": Subject(
            ["When is my salary paid?", "A question about my payslip", "Claiming expenses"],
            ("My payslip looks too low", "Two things were deducted in April: pension and a bike lease."),
            [
                "I never agreed to that",
                "How much was the first?",
                "What about May?",
                "can you fix it",
                "Explain please",
            ],
            ["How do I get reimbursed for a taxi?", "When do bonuses come?", "I need to change my bank details"],
        ),
        "it": Subject(
            ["I forgot my password", "My laptop is broken", "I need access to a system"],
            ("I can't log in to my email", "I can send a reset link to your phone. Shall I?"),
            ["Yes please", "Nothing arrived", "I have a new number", "no, is there another way?", "try again"],
            ["The VPN will not connect", "My screen is cracked", "Could I get a Photoshop licence?"],
        ),
    },
    ["What's for lunch in the canteen?", "Tell me a joke", "How do volcanoes form?", "Is it going to rain tomorrow?"],
)
TRAVEL = Desk(
    {
        "flights": Subject(
            "Booking or changing a flight, seats and baggage",
            ("Are there flights to Lisbon on Monday?", "There are three: at 7:10, 12:40 and 19:05."),
            ["How much is the last one?", "And on Tuesday?", "I'll take the earliest", "anything cheaper?", "for two"],
            ["Can I bring a second suitcase?", "I missed my connection in Frankfurt", "I want a window seat"],
        ),
        "hotels": Subject(
            "Hotel rooms and reservations",
            ("I need a hotel in Rome for two nights", "The Aurora and the Tiber Inn both have rooms free."),
            ["Which is quieter?", "Does the first have a pool?", "Book it", "make that three", "is breakfast included"],
            ["Can I check in late at my hotel?", "We need a double room in Oslo", "Where can I stay near the station?"],
        ),
        "cars": Subject(
            "Renting a car",
            ("Can I hire a car in Malaga?", "Yes. A small one is 31 euros a day, and an estate 48."),
            [
                "The bigger one",
                "Is insurance included?",
                "What about a week?",
                "Where do I pick it up?",
                "too expensive",
            ],
            ["I need an automatic SUV for the weekend", "Is my driving licence valid for a rental?", "rent a van"],
        ),
    },
    ["Help me with my maths homework", "Who painted the Mona Lisa?", "Recommend a good novel", "How do I bake bread?"],
)
BANK = Desk(
    {
        "cards": Subject(
            ["My card is lost or stolen", "My card was declined", "Change my PIN"],
            ("I lost my debit card", "I have blocked it. Do you want a new one by post, or from a branch?"),
            ["By post", "How long will that take?", "oh wait, I found it", "Does it cost anything?", "the latter"],
            ["The cash machine swallowed my card", "Contactless stopped working", "I can't remember my PIN"],
        ),
        "loans": Subject(
            ["Apply for a loan", "Mortgage rates", "Paying off a debt early"],
            ("What would a 10,000 loan cost me?", "Over three years, 305 a month. Over five, 193."),
            ["And over seven?", "What if I double it?", "Let's go with the shorter", "That seems a lot", "why?"],
            ["I want to borrow money for a house", "What is the interest on a mortgage?", "Can I pause repayments?"],
        ),
        "transfers": Subject(
            ["Send money to someone", "A transfer has not arrived", "Standing orders"],
            ("Send 200 to my sister", "You have two payees called Lind: Anna and Maja. Which one?"),
            ["Maja", "Neither of them", "Actually make it 250", "has it gone through?", "Do the same next month"],
            [
                "I wired rent to my landlord and he didn't get it",
                "How do I pay someone abroad?",
                "What's an IBAN transfer?",
            ],
        ),
    },
    ["What is the tallest mountain?", "Translate good morning into Greek", "Do you like cats?", "Suggest a film"],
)
CLINIC = Desk(
    {
        "appointments": Subject(
            "Booking, moving or cancelling an appointment",
            ("Can I see Dr Okafor this week?", "She is free on Wednesday at 9 and Thursday at 15."),
            [
                "Thursday is good",
                "Nothing later?",
                "What about someone else?",
                "both are bad for me",
                "Can my son come too?",
            ],
            ["I have to cancel tomorrow's visit", "I'd like to schedule a check-up", "Can we move my slot to Friday?"],
        ),
        "prescriptions": Subject(
            "Prescriptions, medicines and doses",
            ("I need a refill of my tablets", "You take metformin and ramipril. Which do you need?"),
            ["Both", "Just the first", "When will it be ready?", "Can my wife collect it?", "same as last time"],
            [
                "Can I take ibuprofen with my antibiotics?",
                "I ran out of my inhaler",
                "How many pills a day should I take?",
            ],
        ),
        "results": Subject(
            "Results of blood tests and scans",
            ("Are my blood results back?", "Yes. Iron is a little low, and the rest is normal."),
            [
                "Is that bad?",
                "How low?",
                "What should I do about it?",
                "and last year's?",
                "Could you email them to me?",
            ],
            ["Has the X-ray report come in?", "What did my MRI show?", "I did a cholesterol test on Monday"],
        ),
    },
    ["What's the score in the tennis?", "Explain how bitcoin works", "Plan a birthday party", "Who wrote Hamlet?"],
)
CAMPUS = Desk(
    {
        "courses": Subject(
            "Enrolling in courses, timetables and exams",
            ("Which statistics courses run in spring?", "Two: Regression on Mondays, and Sampling on Thursdays."),
            [
                "Sign me up for the second",
                "Who teaches it?",
                "is there a waiting list",
                "and in autumn?",
                "Any others?",
            ],
            ["When is the chemistry exam?", "I want to drop my history class", "Two of my lectures clash"],
        ),
        "housing": Subject(
            "Student halls, rooms and rent",
            ("Is there a room free in the halls?", "There is a single in North Hall, and a shared one in West."),
            ["How big is the single?", "Who would I share with?", "I'll have the former", "from when?", "Not West"],
            ["The heating in my dorm is broken", "My rent is late this month", "Can I swap flats with a friend?"],
        ),
        "library": Subject(
            "Borrowing and returning library books",
            ("Which books do I have on loan?", "Three. Middlemarch is due tomorrow, and the others on the 20th."),
            ["Renew them all", "What are the others?", "I returned that one", "what if I'm late", "Until when?"],
            ["Do you have a copy of Ulysses?", "When does the library close?", "I lost a textbook that I borrowed"],
        ),
    },
    ["How far away is the moon?", "Write a limerick about a frog", "Best way to boil an egg?", "Who is the Pope?"],
)
UTILITY = Desk(
    {
        "outage": Subject(
            ["The power is out", "My lights flicker", "A cable is down"],
            ("We have no electricity in Mill Lane", "Engineers are on their way. It should be back by six."),
            ["It's seven now", "What caused it?", "Will you text me?", "the neighbours have it too", "That's too long"],
            ["There's a blackout in our street", "A pylon is sparking", "The power went off an hour ago"],
        ),
        "tariffs": Subject(
            ["Which plan is cheapest?", "Switch my tariff", "Price per kilowatt hour"],
            ("What tariffs do you offer?", "Fixed, Variable and Night Saver."),
            ["Tell me about the third", "What's the difference?", "Put me on Fixed", "can I leave early?", "Hmm, ok"],
            ["I want a cheaper energy deal", "Have your prices gone up?", "Move me to a green plan"],
        ),
        "meters": Subject(
            ["Submit a meter reading", "Install a smart meter", "My meter is faulty"],
            ("I'd like to give a meter reading", "Certainly. What does it show?"),
            ["48213", "Which of the numbers?", "hang on, let me look", "I mistyped that", "It's blank"],
            ["When can you fit a smart meter?", "The meter's display is dead", "Someone came to read the meter"],
        ),
    },
    ["Name a river in Africa", "How do I train a puppy?", "Compose a wedding toast", "What is photosynthesis?"],
)
SOFTWARE = Desk(
    {
        "account": Subject(
            "Signing in, passwords and team members",
            ("How do I add a colleague to our team?", "Under Settings, invite them as a viewer or as an editor."),
            [
                "What can the first kind do?",
                "I don't see that",
                "And to remove one?",
                "he never got it",
                "Done, thanks",
            ],
            ["I'm locked out of my account", "Turn on two-factor login", "Change the email I sign in with"],
        ),
        "plans": Subject(
            "Subscriptions, prices and upgrades",
            ("What does the paid subscription cost?", "Basic is 9 a month, and Pro is 29."),
            ["Per person?", "What do I get with the dearer one?", "And yearly?", "any discount for schools?", "Go on"],
            ["Cancel my subscription", "I want to upgrade to Enterprise", "Is there a free trial?"],
        ),
        "bugs": Subject(
            "Bugs, crashes and features that do not work",
            ("The export button crashes the page", "Sorry about that. Which browser do you use?"),
            ["Firefox", "Does it matter?", "I tried two", "It happens on my phone as well", "any news on this?"],
            ["Search is broken since the update", "The editor freezes when I paste", "I found a bug in the calendar"],
        ),
    },
    ["Who built the pyramids?", "Give me a workout for my legs", "Is Pluto a planet?", "Sing me a lullaby"],
)

TUNED = [SHOP, OFFICE, TRAVEL, BANK, CLINIC]
UNSEEN = [CAMPUS, UTILITY, SOFTWARE]
