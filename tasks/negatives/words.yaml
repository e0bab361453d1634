# The words that `vlbench negatives` exchanges. docs/diagnose.md describes the format.
#
# The entries of one list exclude each other. An entry has synonyms between commas, and their forms between
# slashes. Its brackets hold the words that may describe the same thing: narrower words, wider words, and
# other entries that are easily confused with it. A photo with any of them never gets this entry as a false word.

# Where some caption says only "a person", the photo may not show which it is.
Object/person:
  - >-
    man/men, guy/guys (boy, male, gentleman, gentlemen, he, his, him, himself, father, dad, husband, groom,
    businessman, businessmen, policeman, beard, mustache, dude, son, brother, person, someone, people, couple,
    crowd, family)
  - >-
    woman/women, lady/ladies (girl, female, she, her, herself, mother, mom, wife, bride, daughter, sister, skirt,
    bikini, person, someone, people, couple, crowd, family)
  - >-
    boy/boys (man, men, guy, male, he, his, him, himself, son, brother, person, someone, people, children, crowd,
    family)
  - >-
    girl/girls (woman, women, lady, female, she, her, herself, daughter, sister, skirt, bikini, person, someone,
    people, children, crowd, family)

Object/animal:
  - dog/dogs, puppy/puppies (pup, doggy, canine, poodle, terrier, pug, bulldog, retriever, labrador, collie,
    beagle, husky, chihuahua, dachshund, spaniel, hound, shepherd, corgi, pets)
  - cat/cats, kitten/kittens (kitty, feline, tabby, calico, siamese, lion, tiger, leopard, pets)
  - horse/horses, pony/ponies (foal, colt, mare, stallion, horseback, donkey, mule, jockey, livestock)
  - cow/cows (cattle, bull, calf, calves, ox, oxen, steer, buffalo, bison, yak, livestock)
  - goat/goats (sheep, lamb, ram, livestock)
  - lamb/lambs (sheep, goat, ram, ewe, livestock)
  - pig/pigs (hog, piglet, boar, livestock)
  - elephant/elephants (tusk)
  - giraffe/giraffes
  - zebra/zebras
  - bear/bears (grizzly, panda, cub, teddy, polar)
  - monkey/monkeys (ape, gorilla, chimpanzee, baboon)
  - rabbit/rabbits (bunny, hare)
  - squirrel/squirrels (chipmunk)
  - bird/birds (duck, goose, geese, swan, seagull, gull, pigeon, parrot, owl, eagle, hawk, chicken, hen, rooster,
    sparrow, crow, pelican, heron, ostrich, penguin, flamingo, peacock, hummingbird, turkey, finch, dove)

Object/vehicle:
  - car/cars (automobile, taxi, cab, sedan, suv, van, jeep, truck, limousine, train, traffic, vehicles)
  - truck/trucks (lorry, pickup, van, suv, firetruck, trailer, tractor, traffic, vehicles)
  - bus/buses (busses, coach, shuttle, trolley, tram, van, decker)
  - train/trains (locomotive, tram, trolley, subway, railcar, streetcar, monorail, metro)
  - airplane/airplanes, plane/planes, jet/jets (aeroplane, aircraft, airliner, jetliner, biplane, seaplane)
  - helicopter/helicopters (chopper, aircraft)
  - boat/boats (ship, sailboat, canoe, kayak, yacht, ferry, raft, vessel, barge, rowboat, speedboat)
  - motorcycle/motorcycles, motorbike/motorbikes (bike, moped, scooter, motor, biker, motorcyclist)
  - bicycle/bicycles (bike, cycle, cyclist, bicyclist, tricycle, biker)

Object/food:
  - - pizza/pizzas (pie, flatbread)
    - sandwich/sandwiches (burger, hamburger, cheeseburger, sub, hot dog, hotdog, bun, panini, bagel, toast)
    - hot dog/hot dogs, hotdog/hotdogs (sausage, sandwich, bratwurst, frankfurter, chili dog)
    - cake/cakes (cupcake, cheesecake, dessert, desert, pastry, pie, brownie, muffin)
    - donut/donuts, doughnut/doughnuts (pastry, bagel, dessert, cake)
    - cookie/cookies (biscuit, pastry, dessert)
    - salad/salads (lettuce, greens, vegetable, veggie, coleslaw, slaw)
    - banana/bananas (plantain, fruit, produce)
    - apple/apples (fruit, produce)
    - orange/oranges (tangerine, clementine, citrus, fruit, produce)
    - strawberry/strawberries (berry, fruit, produce)
    - carrot/carrots (vegetable, veggie, produce, salad)
    - tomato/tomatoes (vegetable, veggie, produce, salad, pizza, sandwich)
    - potato/potatoes (fries, chips, vegetable, veggie, produce)
  - - rice (risotto, grain)
    - pasta (noodle, spaghetti, macaroni, lasagna)
    - soup (stew, broth, chili)
    - broccoli (vegetable, veggie, greens, produce)
    - bread (toast, bun, roll, sandwich, loaf, baguette)
  - - wine (champagne, alcohol)
    - beer (ale, alcohol)
    - coffee (espresso, latte, cappuccino, tea)
    - milk (cream, milkshake)
    - juice (smoothie, lemonade)

Object/furniture:
  - - bed/beds (mattress, bedroom, futon, crib, cot)
    - couch/couches, sofa/sofas (loveseat, futon, sectional, settee, chair, living room, furniture)
    - chair/chairs (armchair, seat, stool, recliner, couch, sofa, bench, dining, furniture)
    - bench/benches (seat, pew, bleacher, picnic, table, desk)
    - table/tables, desk/desks (counter, countertop, tabletop, nightstand, dining, restaurant, furniture)
  - - toilet/toilets (urinal, commode, bathroom, restroom)
    - refrigerator/refrigerators, fridge/fridges (freezer, cooler, appliances)
    - stove/stoves, oven/ovens (stovetop, range, burner, microwave, toaster, appliances, kitchen)
    - microwave/microwaves (oven, appliances, kitchen)
    - bathtub/bathtubs, tub/tubs (bath, shower, jacuzzi)
    - fireplace/fireplaces (hearth, mantel, mantle)

Object/place:
  - - kitchen/kitchens (kitchenette, stove, oven, refrigerator, fridge)
    - bathroom/bathrooms, restroom/restrooms (washroom, lavatory, bath, toilet, shower)
    - bedroom/bedrooms (bed, hotel, dorm)
    - living room/living rooms (livingroom, lounge, den, couch, sofa, living area)
    - office/offices (desk, cubicle, workstation, study, computer)
    - restaurant/restaurants (cafe, diner, cafeteria, bar, kitchen, dining, pizzeria)
  - - beach/beaches (shore, sand, coast, seaside, ocean, sea, shoreline)
    - field/fields (grass, meadow, pasture, plain, lawn, park, savanna, savannah, prairie, grassland, yard)
    - street/streets, road/roads (highway, roadway, avenue, intersection, sidewalk, lane, path, traffic, alley,
      city, freeway, curb, pavement)
    - forest/forests (woods, wooded, tree, jungle, woodland, bush)
    - river/rivers, lake/lakes (water, stream, pond, creek, canal, ocean, sea, harbor, bay, waterway, shore)

Object/clothing:
  - - hat/hats, cap/caps (beanie, helmet, fedora, hood, bonnet, visor, baseball)
    - helmet/helmets (hat, cap, gear, batter, catcher)
    - tie/ties (necktie, bowtie, suit, tuxedo)
    - scarf/scarves (shawl, bandana)
    - backpack/backpacks (bag, pack, rucksack, luggage)
  - - dress/dresses (gown, skirt, sundress, robe)
    - suit/suits (tuxedo, blazer, jacket, tie, wetsuit, swimsuit)
    - sweater/sweaters (sweatshirt, hoodie, cardigan, pullover, jumper, jacket, shirt)
    - apron/aprons (chef, cook, baker)

Object/thing:
  - - skateboard/skateboards (skate, skateboarder, skater, longboard, board)
    - surfboard/surfboards (surf, surfer, board, paddleboard)
    - snowboard/snowboards (snowboarder, board, ski, skier)
    - frisbee/frisbees (disc, disk)
    - kite/kites (parachute, parasail, sail)
    - ball/balls (baseball, football, soccer, basketball, volleyball, softball, tennis)
    - racket/rackets, racquet/racquets (tennis, paddle, badminton)
    - bat/bats (baseball, batter, softball, cricket)
    - umbrella/umbrellas (parasol, canopy)
  - - suitcase/suitcases (luggage, bag, baggage, briefcase, case, trunk)
    - teddy bear/teddy bears (teddy, stuffed, plush, toy, bear, doll)
    - laptop/laptops (computer, notebook, macbook, netbook, keyboard)
    - phone/phones, cellphone/cellphones, cell phone/cell phones (smartphone, telephone, iphone, mobile, cell,
      device, selfie)
    - television/televisions, tv/tvs (monitor, screen, living room, wii)
    - book/books (novel, magazine, notebook, bookshelf, bookcase, library, reading)
    - guitar/guitars (bass, banjo, ukulele, instrument)
    - toothbrush/toothbrushes (brush, teeth)
    - vase/vases (pot, jar, urn, pitcher, flower)
    - clock/clocks (watch, time, clocktower)
  - - fire hydrant/fire hydrants (hydrant, plug)
    - stop sign/stop signs (stop, sign)
    - parking meter/parking meters (meter)
    - traffic light/traffic lights (stoplight, signal, light, intersection)
  - - fork/forks (utensil, silverware, cutlery)
    - knife/knives (blade, utensil, silverware, cutlery, cutting)
    - spoon/spoons (ladle, utensil, silverware, cutlery)
  - - plate/plates (dish, platter, tray, saucer, bowl)
    - bowl/bowls (dish, container, basket, pot, cup)
    - box/boxes (carton, crate, container, case, package, cardboard, bin)
    - basket/baskets (bin, crate, container, wicker)
    - bottle/bottles (jar, jug, flask, container)
    - cup/cups, mug/mugs (glass, teacup, drink, beverage)

Attribute/color:
  # A scene has several of these, so a second colour is often true as well.
  not_before: wall, building, ceiling, door, tile, tiled, trim, background, tree, roof, stripe
  words:
    - red (maroon, burgundy, crimson, scarlet, reddish, orange, pink, colorful, multicolored, rainbow)
    - orange (ginger, red, yellow, brown, tan, gold, golden, colorful, multicolored, rainbow)
    - yellow (gold, golden, blond, blonde, yellowish, orange, tan, beige, colorful, multicolored, rainbow)
    - green (lime, teal, turquoise, olive, greenish, colorful, multicolored, rainbow)
    - blue (navy, teal, turquoise, aqua, bluish, purple, colorful, multicolored, rainbow)
    - purple (violet, lavender, magenta, maroon, pink, colorful, multicolored, rainbow)
    - pink (magenta, peach, pinkish, red, purple, colorful, multicolored, rainbow)
    - brown (tan, beige, bronze, khaki, brownish, wooden, wood, orange, tabby, calico)
    - black (dark, navy, gray, grey)
    - white (cream, ivory, beige, silver, gray, grey, pale)
    - gray, grey (silver, grayish, steel, metal, concrete, tabby, white, black)

Attribute/material:
  not_before: wall, building
  words:
    - wooden, wood (hardwood, timber, oak, bamboo, log, plywood, wicker)
    - metal, steel (metallic, iron, aluminum, stainless, chrome, brass, copper, tin, silver, wire, chain)
    - plastic (vinyl, acrylic, styrofoam, rubber)
    - glass (crystal, clear, transparent)
    - stone, marble, granite (rock, cobblestone, concrete, cement, brick)
    - brick (stone, cobblestone, masonry)
    - concrete, cement (stone, pavement, paved, asphalt)
    - paper, cardboard (carton)
    - leather (suede, vinyl)
    - ceramic, porcelain (china, clay, pottery, tile, glass)
    - wicker, straw (woven, rattan, bamboo)
    - cotton (denim, canvas, cloth, fabric)
    - denim (jeans, cotton)
    - wool (woolen, knit, knitted, fleece)
    - silk (satin)

Attribute/size:
  - - large, big, huge, giant (larger, bigger, enormous, massive, jumbo, oversized, spacious, tall, long, wide)
    - small, little, tiny (smaller, mini, miniature, compact, baby, narrow, short)
  - - tall (taller, high, towering, large, big, long)
    - short (shorter, low, small, little)
  - - long (longer, lengthy, tall, large, big)
    - short (shorter, small, little)
  - - wide (broad, large, big)
    - narrow (slim, thin, small)
  - - thick (fat, deep)
    - thin (slim, skinny)

Attribute/state:
  - - open, opened (ajar)
    - closed (shut)
  - - empty (bare, vacant, deserted, quiet)
    - crowded, busy (full, filled, packed, crowd, bustling, traffic)
  - - empty (bare)
    - full (filled)
  - - clean, tidy (neat, spotless, organized)
    - dirty, messy, cluttered (filthy, muddy, stained, dusty, grungy, clutter, mess)
  - - wet (rain, rainy, damp, soaked, flooded, puddle, water)
    - dry (dried, arid)
  - - dry, barren (dried, arid, dead, brown)
    - lush (green, verdant)
  - - sunny, clear (sun, sunshine, sunlight, bright, blue sky)
    - cloudy, overcast, rainy, foggy (cloud, rain, fog, stormy, gloomy, hazy, gray, grey)
  - - snowy (snow, winter, icy, ski)
    - grassy (grass, green, lawn, pasture, meadow, field)
    - sandy (sand, beach, desert, dirt)
  - - young (younger, little, teenage, teen, baby, child, kid, youth, boy, girl)
    - old, elderly, older (aged, senior)
  - - old, vintage, antique (older, classic, retro, ancient, historic, rusty, rusted, fashioned)
    - new, modern (contemporary, sleek, remodeled)
  - - baby (young, calf, cub, little, small, infant)
    - adult (grown, mother, large, big, parent)
  - - ripe (ripened, yellow)
    - unripe (unripened, green)
  - - raw, uncooked (fresh, unbaked)
    - cooked, baked, grilled, fried (roasted, steamed, toasted)
  - - whole (entire, uncut)
    - sliced, chopped (slice, cut, half, piece, diced)
  - - brightly (bright, sunny)
    - dimly (dim, dark)
  - - happy, smiling (smile, laughing, grinning)
    - sad, crying, angry (frowning, upset, unhappy)

Attribute/action:
  # A vase or a bird "sits" and "stands" alike, so a pose needs one of these subjects.
  - after: &animate >-
      man, men, woman, women, person, people, boy, boys, girl, girls, child, children, kid, kids, lady, ladies, guy,
      guys, baby, toddler, couple, player, players, skier, skiers, snowboarder, surfer, dog, dogs, puppy, cat, cats,
      kitten, horse, horses, cow, cows, cattle, sheep, goat, goats, zebra, zebras, giraffe, giraffes, elephant,
      elephants, bear, bears, animals, he, she, they
    words:
      - standing/stands/stand (stood, walking, grazing, posing, waiting)
      - sitting/sits/sit (sat, seated, perched, lying, laying, lay, lies, resting, riding, squatting, crouching)
      - lying/lies/lie, laying/lays/lay (resting, sleeping, asleep, lounging, napping, curled, sitting, relaxing)
      - walking/walks/walk (strolling, standing, running, crossing, hiking, grazing, roaming)
      - running/runs/run (ran, jogging, galloping, racing, chasing, walking, jumping, playing)
      - jumping/jumps/jump (leaping, air, midair, trick, running)
      - swimming/swims/swim (wading, bathing, water)
  - after: *animate
    words:
      - sleeping/sleeps/sleep (asleep, napping, resting, lying, laying, lay, lies)
      - playing/plays/play (playful, toy)
      - eating/eats/eat (grazing, feeding, chewing, drinking, biting)
  - after: *animate
    words:
      - skiing/skis (ski, skier, snowboarding, snowboard)
      - surfing/surfs (surfer, surfboard, wave)
      - skateboarding/skateboards (skate, skater, skateboarder)
  - after: plane, planes, airplane, airplanes, jet, jets, airliner, aircraft, jetliner, helicopter
    words:
      - flying (flies, flight, air, sky, landing, taking off, takeoff)
      - parked (sitting, stopped, taxiing, tarmac, gate)
  - after: bus, buses, car, cars, truck, trucks, train, trains, van, motorcycle, motorcycles
    words:
      - parked, stopped (sitting, stationary, waiting, stop)
      - driving, moving, traveling (going, riding, passing, coming, speeding, pulling, turning)

Relation/spatial:
  - - on, on top of, atop, above, over (onto, upon, top)
    - under, underneath, beneath, below (bottom)
  - - in front of (front, before, facing, outside)
    - behind (back, rear)
  - after: sitting, sits, laying, lays, lying, lies, sleeping, sleeps, resting, rests, standing, stands
    words:
      - on, on top of, atop (onto, upon, top, in, inside)
      - next to, beside (near, by, alongside, against, side)
  - - inside, inside of (in, within, into, indoor, indoors, interior)
    - outside, outside of (out, outdoor, outdoors, exterior, front)
  - - to the left of/on the left/left
    - to the right of/on the right/right
  - - toward, towards (approaching, into)
    - away from (away, leaving)
  - after: >-
      walking, walks, going, goes, running, runs, climbing, climbs, looking, looks, pointing, points, skiing, hiking
    words:
      # On a level street, up and down are the same.
      - up (upward, uphill, street, road, sidewalk, path, track, trail, beach, runway)
      - down (downward, downhill)
  - after: walking, walks, going, goes, running, runs, climbing, climbs, getting, gets, jumping, jumps, coming, comes
    words:
      - into (entering, in)
      - out of (out, exiting, leaving)

Relation/action:
  - - throwing/throws/throw, tossing/tosses/toss (threw, thrown, pitching, pitcher)
    - catching/catches/catch (caught, catcher, reaching, grabbing)
    - kicking/kicks/kick
    - hitting/hits/hit (swinging, striking, serving, returning, batting, batter, kicking)
  - - riding/rides/ride (rode, rider, driving, wave, slope, trick)
    - carrying/carries/carry, holding/holds/hold (held, carried)
    - washing/washes/wash (cleaning, bathing, scrubbing)
    - repairing/repairs/repair, fixing/fixes/fix (working)
  - - riding/rides/ride (rode, rider, sitting, horseback)
    - feeding/feeds/feed, petting (fed, giving, eating, touching)
    - leading/leads/lead (led, walking, guiding, pulling)
  - - eating/eats/eat (ate, eaten, biting, bite, tasting, enjoying, chewing)
    - cutting/cuts/cut, slicing (knife, chopping, carving, serving, preparing)
    - cooking, making (preparing, baking, grilling, frying, chef)
  - - drinking (sipping, tasting)
    - pouring (serving, filling)
  - - pushing/pushes/push
    - pulling/pulls/pull (dragging, towing, hauling, drawn)
  - - entering, boarding (getting on, loading)
    - leaving, exiting (getting off, departing, unloading)
  - - wearing/wears/wear (wore, dressed, adjusting, tying)
    - holding/holds/hold (held, carrying, adjusting)
  - - flying/flies/fly (flown, air, sky, launching)
    - carrying/carries/carry (holding, held)

Count/number:
  - two (2, couple, pair, both, twin)
  - three (3, trio)
  - four (4)
  - five (5)
  - six (6)
  - seven (7)
  - eight (8)

# No word within these phrases is replaced, since it has another sense there, or describes a person.
phrases: >-
  black man, black men, black woman, black women, black person, black people, black boy, black girl, black guy,
  black lady, black child, black male, black female, white man, white men, white woman, white women, white person,
  white people, white boy, white girl, white guy, white lady, white child, white male, white female, brown bear,
  brown bears, black bear, black bears, polar bear, polar bears, stuffed bear, stuffed bears, orange juice,
  green beans, green onions, white board, red carpet, little girl, little girls, little boy, little boys, little kid,
  little kids, little child, little children, small girl, small boy, small child, small children, small kid,
  little league, big ben, small group, large group, big group, small herd, large herd, small crowd, large crowd,
  small body, large body, open field, open area, open air, wide open, full of, glass of, old fashioned, year old,
  years old, new york, train car, train cars, cable car, subway car, home plate, license plate, toilet paper,
  paper towel, paper towels, wine glass, coffee table, toilet bowl, jet ski, at bat, batters box,
  on display, on the side, on it, on them, over it, under it, two way, three way, four way, two story, three story,
  two tone, two toned, two tier, three tier, two tiered, three tiered, number two, number three, two of, three of,
  four of, five of, one another, holding hands, pulling into, pulling up, pulling out, catching a wave, looking over,
  holding a horse, holding a bike, holding a bicycle, holding a motorcycle, cutting board, snow boarding,
  skate boarding, petting zoo, feeding trough, boarding area
